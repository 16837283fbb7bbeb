"""A run without the cases that came from certain traces. This needs no server extra."""

import re
from collections.abc import Iterable, Iterator, Set

from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.run import RuleResult, Run
from goldtrace_schemas.run_parts import RunPart
from goldtrace_schemas.wording import one_line

ERASED = "Erased along with its trace."

_NOTE = "Some cases were erased along with their traces. The verdict and figures still count them."
_TRACE_ID = re.compile(rb'"trace_id": ?"([0-9a-f]{32})')
_GAP = "(erased)"
# In 0.1 a rule ended with a colon and the start of a reason, shortened as it saw fit.
_QUOTE_CHARACTERS = 24


def mentions(encoded: bytes, trace_ids: Set[str]) -> bool:
    """Whether the JSON names one of the traces, found without decoding it."""
    return any(match[1].decode() in trace_ids for match in _TRACE_ID.finditer(encoded))


def cases_from(run: Run | RunPart, trace_ids: Set[str]) -> list[str]:
    return [c.id for c in run.dataset_cases if not trace_ids.isdisjoint(c.trace_ids())]


def has_erased(run: Run) -> bool:
    return _NOTE in run.notes


def erased_cases(run: Run | RunPart, trace_ids: Set[str]) -> set[str]:
    attempted = (each.case_id for each in run.draws if each.recording.trace_id in trace_ids)
    return {*cases_from(run, trace_ids), *attempted}


def with_erased(run: Run, trace_ids: Set[str]) -> Run:
    return without_cases(run, erased_cases(run, trace_ids))


def without_cases(run: Run, erased: Set[str]) -> Run:
    """Each such case keeps its id and result, and loses its input, outputs and reasons."""
    if not erased:
        return run
    starts = set(_reason_starts(attempt for attempt in run.draws if attempt.case_id in erased))
    changes = {
        "notes": run.notes if has_erased(run) else [_NOTE, *run.notes],
        "rules": [_without_quotes(rule, erased, starts) for rule in run.rules],
        "cases": [
            case.model_copy(update={"reason": ERASED, "calls": []}) if case.id in erased else case
            for case in run.cases
        ],
        "dataset_cases": [case for case in run.dataset_cases if case.id not in erased],
        "draws": [attempt for attempt in run.draws if attempt.case_id not in erased],
    }
    return run.model_copy(update=changes)


def _without_quotes(rule: RuleResult, erased: Set[str], starts: Set[str]) -> RuleResult:
    if rule.quotes is None:
        return rule.model_copy(update={"explanation": _unquoted(rule.explanation, starts)})
    explanation, shift, kept = rule.explanation, 0, []
    for quote in rule.quotes:
        start, end = quote.start + shift, quote.end + shift
        if quote.case_id in erased:
            explanation = explanation[:start] + _GAP + explanation[end:]
            shift += len(_GAP) - (end - start)
        else:
            kept.append(quote.model_copy(update={"start": start, "end": end}))
    return rule.model_copy(update={"explanation": explanation, "quotes": tuple(kept)})


def _reason_starts(attempts: Iterable[Attempt]) -> Iterator[str]:
    for attempt in attempts:
        for reason in (
            attempt.recording.error,
            *(score.reason for score in attempt.scores.values()),
        ):
            if reason and (start := one_line(reason, _QUOTE_CHARACTERS).rstrip("…. ")):
                yield start


def _unquoted(explanation: str, quotes: Set[str]) -> str:
    """Cut the quotation from a rule stored by 0.1, which did not mark where it was."""
    starts = [at for quote in quotes if (at := explanation.find(f": {quote}")) >= 0]
    return f"{explanation[: min(starts)]}: {_GAP}." if starts else explanation
