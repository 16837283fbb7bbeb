"""Write each turn of a conversation once, however many cases come after it.

In memory every case holds all its earlier turns. In a file, a turn that is written elsewhere in
that file is only named, with `same_as`.
"""

from collections.abc import Iterable, Sequence

from goldtrace_schemas.case import Case, Turn
from goldtrace_schemas.errors import GoldtraceError


def share_turns(cases: Iterable[Case]) -> list[Case]:
    """Return the cases as a file holds them. `resolve_turns` undoes this."""
    cases = list(cases)
    if not any(case.earlier_turns for case in cases):
        return cases
    written = _own_turns(cases)

    def shared(turn: Turn) -> Turn:
        if turn.trace_id is None:
            return turn
        if turn.trace_id not in written:
            written[turn.trace_id] = turn
            return turn
        return Turn(same_as=turn.trace_id) if written[turn.trace_id] == turn else turn

    return [
        case.model_copy(update={"earlier_turns": [shared(turn) for turn in case.earlier_turns]})
        for case in cases
    ]


def resolve_turns(cases: Sequence[Case]) -> None:
    """Put each turn that is only named in its place. Raises GoldtraceError if one is missing."""
    if not any(turn.same_as for case in cases for turn in case.earlier_turns):
        return
    written = _own_turns(cases)
    for case in cases:
        for turn in case.earlier_turns:
            if turn.trace_id:
                written.setdefault(turn.trace_id, turn)
    for case in cases:
        for place, turn in enumerate(case.earlier_turns):
            if turn.same_as is None:
                continue
            if turn.same_as not in written:
                raise GoldtraceError(
                    f"Case {case.id} has the earlier turn {turn.same_as!r}, which is no case or "
                    "turn of this file. Put its line back, or write the turn out as "
                    '{"input": ...}. `goldtrace dataset remove` removes a case safely.'
                )
            case.earlier_turns[place] = written[turn.same_as]


def _own_turns(cases: Sequence[Case]) -> dict[str, Turn]:
    """Each case as a turn, by its id and by its trace's id."""
    turns = {case.id: Turn.of(case.input, case.recorded) for case in cases}
    return turns | {turn.trace_id: turn for turn in turns.values() if turn.trace_id}
