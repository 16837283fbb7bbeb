"""Turns what a reviewer sent into their next review. What they left out stays as it was."""

from collections.abc import Sequence

from goldtrace_curation.reviews import (
    ANSWER_FIELDS,
    Marks,
    Said,
    Standing,
    actions_key,
    agreed_answer,
    recorded_actions,
)
from goldtrace_schemas.api.reviews import Remarks, Revision
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.case import ReviewVerdict
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.json_reader import check_nesting
from goldtrace_schemas.trace import Trace


def revise(
    trace: Trace, history: Sequence[Said], reviewer: str, asked: Revision
) -> tuple[ReviewVerdict | None, Remarks]:
    """Gives the verdict and the remarks to store. There is no verdict if only marks were given."""
    check_nesting(asked.expected, "The expected output")
    for action in asked.expected_actions or []:
        check_nesting(action.arguments, f"The arguments of {action.name}")
    verdict, answer = _answer(trace, history, reviewer, asked)
    marks, sent = Marks.of(history), asked.model_fields_set
    tags = asked.tags if "tags" in sent else marks.tags_by.get(reviewer, [])
    critical = asked.critical if "critical" in sent else marks.critical_by.get(reviewer, False)
    own = {
        "note": asked.note if "note" in sent else marks.note_by.get(reviewer),
        "tags": [t for t in dict.fromkeys([*tags, *asked.add_tags]) if t not in asked.remove_tags],
        "critical": critical and not asked.remove_critical,
    }
    return verdict, answer.model_copy(update=own)


def _answer(
    trace: Trace, history: Sequence[Said], reviewer: str, asked: Revision
) -> tuple[ReviewVerdict | None, Remarks]:
    standing = Standing.of(said.review for said in history)
    sent = {name: getattr(asked, name) for name in ANSWER_FIELDS if name in asked.model_fields_set}
    own = next((said for said in history if said.review == standing.verdict_by(reviewer)), None)
    verdict, answer = (own.review.verdict, agreed_answer([own])) if own else (None, Remarks())
    if asked.verdict is None:
        if not sent:
            return verdict, answer
        # Someone who changes one part of an accepted answer builds on the rest of it.
        if standing.accepted:
            verdict, answer = standing.reviews[-1].verdict, agreed_answer(history)
        revised = answer.model_copy(update=sent)
        corrects = verdict != "approved" or revised.expected is not None
        if not corrects and not _changes_actions(revised, trace):
            return "approved", revised
        if not _says_something(revised):
            raise GoldtraceError(
                "That leaves nothing of the correction. Approve or reject the trace instead."
            )
        return "corrected", revised
    if asked.verdict == "rejected":
        # A better answer makes a rejection a correction, unless it is the one being withdrawn.
        given = Remarks(**sent)
        known = all(_same(given, answer, name) for name in sent if getattr(given, name) is not None)
        return ("rejected", Remarks()) if known else ("corrected", given)
    revised = (answer if asked.verdict == verdict else Remarks()).model_copy(update=sent)
    if asked.verdict == "corrected":
        if not _says_something(revised):
            raise GoldtraceError(
                "A correction needs an expected output, expected actions or an expected behaviour."
            )
        return "corrected", revised
    if revised.expected is not None and fingerprint(revised.expected) != fingerprint(trace.output):
        return "corrected", revised
    if _changes_actions(revised, trace):
        # The reviewer approved of the output, so the correction keeps it.
        return "corrected", revised.model_copy(update={"expected": trace.output})
    return "approved", revised.model_copy(update={"expected": None})


def _says_something(answer: Remarks) -> bool:
    return (
        answer.expected is not None
        or answer.expected_actions is not None
        or bool(answer.expected_behavior)
    )


def _changes_actions(answer: Remarks, trace: Trace) -> bool:
    wanted = answer.expected_actions
    return wanted is not None and actions_key(wanted) != actions_key(recorded_actions(trace))


def _same(one: Remarks, other: Remarks, name: str) -> bool:
    return len({fingerprint(each.model_dump(include={name})) for each in (one, other)}) == 1
