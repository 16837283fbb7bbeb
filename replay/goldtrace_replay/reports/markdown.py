"""The report for a job summary or a pull-request comment."""

import re

from goldtrace_replay.reports import wording
from goldtrace_replay.reports.calls import Segment, agreement_rows
from goldtrace_replay.reports.comparison import worst_cases
from goldtrace_schemas.run import Run
from goldtrace_schemas.wording import one_line

# With these, a comment stays far below GitHub's 65,536 characters.
MAX_CASES_SHOWN = 20
_MAX_CELL_CHARS = 160
_MAX_CASES_WITH_CALLS = 5
_MAX_CALLS_SHOWN = 4
_MAX_AGREEMENT_ROWS = 20

_ICONS = {"PASS": "✅", "BLOCK": "⛔"}


def render_markdown(run: Run) -> str:
    word = wording.verdict_word(run)
    lines = [
        f"## {_ICONS.get(word, '⚠️')} Goldtrace: {word}",
        "",
        f"{escaped(wording.subject(run))}. {wording.case_tally(run)}.",
        "",
        "| Verdict | Rule | Limit | Candidate | Baseline | Why |",
        "|---|---|---|---|---|---|",
    ]
    for row in map(wording.rule_row, run.rules):
        cells = (row.name, row.limit, row.candidate, row.baseline, row.explanation)
        verdict = f"{_ICONS.get(row.verdict, '⚠️')} {row.verdict}"
        lines.append(f"| {verdict} | {' | '.join(map(escaped, cells))} |")
    lines += ["", *(f"- {escaped(fact)}" for fact in wording.facts(run))]
    lines += [*_agreement(run), *_cases(run), *_calls(run)]
    return "\n".join([*lines, "", f"Run {_code(run.id)}", ""])


def _cases(run: Run) -> list[str]:
    cases = wording.needing_attention(run)
    if not cases:
        return []
    lines = ["", "| Case | Result | Input | Output | Why |", "|---|---|---|---|---|"]
    for shown in worst_cases(run, MAX_CASES_SHOWN):
        case = shown.result
        texts = map(_code, (shown.input_line, shown.output_line, case.reason or ""))
        lines.append(f"| {' | '.join([_code(case.id), wording.case_label(case), *texts])} |")
    if len(cases) > MAX_CASES_SHOWN:
        lines += ["", f"And {len(cases) - MAX_CASES_SHOWN} more."]
    return lines


def _agreement(run: Run) -> list[str]:
    rows = agreement_rows(run, only_misses=True)[:_MAX_AGREEMENT_ROWS]
    lines = [f"| {_code(row.name)} | {row.candidate} | {row.baseline} |" for row in rows]
    return lines and ["", "| Actions as approved | Candidate | Baseline |", "|---|---|---|", *lines]


def _calls(run: Run) -> list[str]:
    cases = [shown for shown in worst_cases(run, MAX_CASES_SHOWN) if shown.result.calls]
    lines = [
        f"| {_code(shown.result.id)} | {_marked(row.approved)} | {_marked(row.new)} "
        f"| {row.status} |"
        for shown in cases[:_MAX_CASES_WITH_CALLS]
        for row in shown.calls(_MAX_CELL_CHARS, _MAX_CALLS_SHOWN)
    ]
    return lines and ["", "| Case | Approved call | New call | |", "|---|---|---|---|", *lines]


def _marked(segments: list[Segment]) -> str:
    return " ".join(
        f"**{_code(text)}**" if marked else _code(text) for text, marked in segments if text.strip()
    )


def escaped(text: str) -> str:
    plain = re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", text)
    # A word joiner stops GitHub from making a mention or a link, which no backslash does.
    unlinked = re.sub(r"@|:(?=//)|www(?=\.)", "\\g<0>\u2060", plain)
    return "<br>".join(unlinked.splitlines())


def _code(value: object) -> str:
    """Users' text goes in a code span, where nothing is markup, a link or a mention."""
    text = one_line(value, _MAX_CELL_CHARS)
    if not text:
        return ""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    # In a table a pipe ends the cell even inside a code span, unless an odd backslash precedes it.
    in_cell = re.sub(r"(\\*)\|", r"\1\1\\|", text)
    return f"{fence} {in_cell} {fence}"
