"""Running a suite from a test."""

import os
from pathlib import Path
from typing import Any, Literal

from goldtrace_replay.gate.verdicts import exit_code
from goldtrace_replay.reports.wording import needing_attention, rule_row, verdict_word
from goldtrace_replay.running.runner import replay
from goldtrace_replay.suite import DEFAULT_SUITE, load_suite
from goldtrace_schemas.run import Run
from goldtrace_schemas.wording import one_line

_CASES_SHOWN = 10


def run_suite(
    path: str | os.PathLike[str] = DEFAULT_SUITE,
    *,
    fail_on: Literal["block", "warn", "never"] = "block",
    **overrides: Any,
) -> Run:
    """Replays a suite and stores the run. `overrides` replace keys of the suite.

    Raises an AssertionError that explains the verdict when the run is blocked or undecided, or
    with `fail_on="warn"` when it warns. With `fail_on="never"`, judging the run is left to you.
    """
    __tracebackhide__ = True  # pytest then points at the caller
    if fail_on not in ("block", "warn", "never"):
        raise ValueError(f"fail_on is block, warn or never, not {fail_on!r}")
    run = replay(load_suite(Path(path), overrides))
    if fail_on != "never" and exit_code(run.rules, fail_on=fail_on):
        raise AssertionError(_explain(run))
    return run


def _explain(run: Run) -> str:
    lines = [f"{verdict_word(run)}: {run.candidate.reference} on {run.dataset}"]
    for row in (rule_row(rule) for rule in run.rules if rule.verdict != "pass"):
        named = ", ".join(filter(None, (row.name, row.limit)))
        lines.append(f"  {row.verdict} {named}: {row.explanation}")
    for case in needing_attention(run)[:_CASES_SHOWN]:
        lines.append(f"  case {case.id}: {one_line(case.reason, 200)}")
    lines.append(f"For the whole report: goldtrace runs show {run.id}")
    return "\n".join(lines)
