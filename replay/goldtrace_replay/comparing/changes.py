"""What differs between the candidates of two stored runs, as far as the runs show it."""

import difflib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from goldtrace_replay.candidates.fingerprints import changed_parts, model_settings
from goldtrace_replay.comparing.figures import main_attempts
from goldtrace_replay.reports.comparison import MAX_DIFFED_ITEMS
from goldtrace_schemas.run import Run
from goldtrace_schemas.trace import LlmCall
from goldtrace_schemas.wording import as_text, first_few

_NOT_SET = "(not set)"
# Other lines report these, or they do not bear on a result.
_OTHER_KEYS = ("candidate", "dataset", "evaluators", "concurrency", "max_cost")


@dataclass(frozen=True)
class Change:
    what: str
    before: str = ""  # Both are empty where the runs show only that it changed.
    after: str = ""


def changes_between(before: Run, after: Run) -> list[Change]:
    found = [Change(*each) for each in _values(before, after) if each[1] != each[2]]
    named = {change.what for change in found}
    if "model" in named or any(what.startswith("setting ") for what in named):
        named.add("model_settings")
    if prompt := _prompt_change(before, after):
        found.append(prompt)
        named.add("prompt")
    # These are told from the attempts, so both runs must have made them on the same cases.
    ran = [{attempt.case_id for attempt in main_attempts(run)} for run in (before, after)]
    if ran[0] != ran[1]:
        named.add("prompt")
    parts = changed_parts(after.candidate, before.candidate)
    named |= {"dataset", "evaluators"}
    return found + [Change(part.replace("_", " ")) for part in parts if part not in named]


def _values(before: Run, after: Run) -> Iterator[tuple[str, str, str]]:
    old, new = before.candidate, after.candidate
    yield "candidate", old.reference, new.reference
    yield "version", old.version or _NOT_SET, new.version or _NOT_SET
    if old.fingerprint and new.fingerprint:
        yield "code, files or model", old.fingerprint, new.fingerprint
    was, now = _model_values(before), _model_values(after)
    for name in was | now if was and now else ():
        yield name, was.get(name, _NOT_SET), now.get(name, _NOT_SET)
    labels = [f"{run.dataset} ({run.dataset_hash[:8]})" for run in (before, after)]
    if before.dataset_hash != after.dataset_hash:
        yield "dataset", labels[0], labels[1]
    for name in before.evaluators | after.evaluators:
        versions = [
            f"{info.type} ({info.version[:8]})" if (info := run.evaluators.get(name)) else _NOT_SET
            for run in (before, after)
        ]
        yield f"evaluator {name}", versions[0], versions[1]
    for key in before.suite | after.suite:
        if key not in _OTHER_KEYS:
            values = [as_text(run.suite.get(key, _NOT_SET)) for run in (before, after)]
            yield f"suite's {key}", values[0], values[1]


def _calls(run: Run) -> Iterable[LlmCall]:
    return (call for attempt in main_attempts(run) for call in attempt.recording.llm_calls)


def _model_values(run: Run) -> dict[str, str]:
    seen: dict[str, set[str]] = {}
    for call in _calls(run):
        seen.setdefault("model", set()).add(call.model or _NOT_SET)
        seen.setdefault("tools offered", set()).update(tool.name for tool in call.tools)
        for name, value in model_settings(call).items():
            seen.setdefault(f"setting {name}", set()).add(as_text(value))
    return {name: first_few(sorted(values), 30) for name, values in seen.items() if values}


def _prompt_change(before: Run, after: Run) -> Change | None:
    old, new = _instructions(before), _instructions(after)
    if not (old and new):
        return None
    lines = list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]
    removed, added = ("\n".join(each[1:] for each in lines if each[0] == sign) for sign in "-+")
    return Change("prompt", removed or "(nothing)", added or "(nothing)") if lines else None


def _instructions(run: Run) -> list[str]:
    """Give the lines of the system prompts that most attempts sent. A case fills in the others."""
    counts: Counter[str] = Counter()
    attempts = [attempt for attempt in main_attempts(run) if attempt.recording.llm_calls]
    for attempt in attempts:
        texts = dict.fromkeys(
            message.content or ""
            for call in attempt.recording.llm_calls
            for message in call.messages
            if message.role in ("system", "developer")
        )
        counts.update(dict.fromkeys((line for text in texts for line in text.splitlines()), 1))
    lines = [line for line, count in counts.items() if 2 * count > len(attempts) and line.strip()]
    return lines[:MAX_DIFFED_ITEMS]
