"""One attempt at a conversation: its turns in order, under an id that no other attempt has.

The app builds its own history under the fresh id. Whatever comes back is given the recorded id
again, so that tools match their recordings and outputs match what was approved.
"""

import re
import secrets
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from goldtrace_replay.worker.renaming import Renaming
from goldtrace_schemas.attempt import Outcome
from goldtrace_schemas.case import Case, Turn
from goldtrace_schemas.trace import Recording

# The suite's `conversation_argument`: a path, None to find it by its value, or False for no id.
IdArgument = str | Literal[False] | None
Path = tuple[str, ...]

_NAMES_AN_ID = re.compile("thread|session|conversation|chat", re.IGNORECASE)
_ENDS_IN_HEX = re.compile(".{4,}[0-9a-f]{12}")
# A shorter id, such as 7, is taken for itself only under the argument's own name.
_DISTINCTIVE_CHARACTERS = 6


def value_at(given: Any, path: Sequence[str]) -> str | int | None:
    for key in path:
        given = given.get(key) if isinstance(given, dict) else None
    return given if type(given) in (str, int) and given != "" else None


def id_paths(case: Case, argument: IdArgument) -> list[Path]:
    """Where the case's input holds the id of its conversation. Empty if it does not."""
    if argument is False:
        return []
    if argument:
        path = tuple(argument.split("."))
        return [] if value_at(case.input, path) is None else [path]
    if case.conversation is None:
        return []
    found = [
        path
        for path in _paths(case.input, ())
        if all(
            str(value_at(given, path)) == case.conversation
            for given in (case.input, *(turn.input for turn in case.earlier_turns))
        )
    ]
    # A user's id, or a message such as "1", may happen to equal the conversation's.
    return [path for path in found if _NAMES_AN_ID.search(path[-1])] or found


def _paths(value: Any, path: Path) -> Iterator[Path]:
    for key, item in value.items() if isinstance(value, dict) else ():
        if isinstance(item, dict):
            yield from _paths(item, (*path, key))
        elif type(item) in (str, int):
            yield (*path, key)


def case_of(turn: Turn, case_id: str) -> Case:
    """An earlier turn in the form that executors run."""
    return Case(id=case_id, input=turn.input, recorded=turn.recorded)


def with_earlier_turns(cases: Sequence[Case]) -> list[Case]:
    """The cases, and then each earlier turn that is not one of them: all that will be run."""
    seen: set[object] = {case.recorded.trace_id for case in cases if case.recorded}
    seen.discard(None)
    turns = []
    for case in cases:
        for place, turn in enumerate(case.earlier_turns, 1):
            if (key := turn.trace_id or id(turn)) not in seen:
                seen.add(key)
                turns.append(case_of(turn, f"{case.id} (turn {place})"))
    return [*cases, *turns]


def unplayed_notes(cases: Sequence[Case], argument: IdArgument) -> list[str]:
    if argument is False or all(id_paths(case, argument) for case in cases if case.earlier_turns):
        return []
    return [
        "Some cases ran without their earlier turns, since no argument holds the conversation's "
        "id. If the app keeps its own history, name that argument with `conversation_argument`."
    ]


def fresh_id(recorded: str | int) -> str | int:
    """An id of the recorded one's form, since the app may parse it or check its type."""
    if isinstance(recorded, int) or recorded.isdecimal():
        return type(recorded)(10**9 + secrets.randbelow(10**9))  # fits a 32-bit column
    if _ENDS_IN_HEX.fullmatch(recorded):
        return recorded[:-12] + secrets.token_hex(6)
    return recorded + secrets.token_hex(6)


class Play:
    """Call `begin`, then run `turn()` and hand its outcome to `goes_on` until that is False.

    `begin` may be called again, to start from the first turn under another id.
    """

    def __init__(self, last: Case, paths: Sequence[Path]) -> None:
        self.last = last
        self.turns = [*(case_of(turn, last.id) for turn in last.earlier_turns), last]
        self._paths = paths
        self.begin()

    def begin(self) -> None:
        recorded = value_at(self.last.input, self._paths[0])
        assert recorded is not None
        self.renaming = Renaming(fresh_id(recorded), recorded)
        self._outcomes: list[Outcome] = []

    @property
    def playing(self) -> Case:
        """The turn that runs now, as it was recorded."""
        return self.turns[len(self._outcomes)]

    def turn(self, *, arguments_too: bool = False) -> Case:
        """The next turn. `arguments_too` is for an app that matches its own tools' recordings."""
        case = self.playing
        given = case.input
        for path in self._paths:
            given = self._with_fresh_at(given, path)
        recorded = case.recorded
        if recorded is not None:
            parts = ("result", "arguments") if arguments_too else ("result",)
            calls = {
                field: [
                    call.model_copy(update={p: self._with_fresh(getattr(call, p)) for p in parts})
                    for call in getattr(recorded, field)
                ]
                for field in ("tool_calls", "retrievals")
            }
            recorded = recorded.model_copy(update=calls)
        return case.model_copy(update={"input": given, "recorded": recorded})

    def goes_on(self, outcome: Outcome) -> bool:
        """Keep the outcome if another turn is to follow it. Otherwise it goes to `outcomes`."""
        place = len(self._outcomes)
        recorded = self.turns[place].recorded
        failed_before = outcome.status == "error" and recorded and recorded.error is not None
        if place == len(self.turns) - 1 or not (outcome.status == "ok" or failed_before):
            return False
        self._outcomes.append(outcome)
        return True

    def outcomes(self, final: Outcome) -> list[Outcome]:
        """One for each turn. A turn that was never reached ends as the one that stopped it did."""
        played = [self._as_recorded(outcome) for outcome in (*self._outcomes, final)]
        error = f"In turn {len(played)} of the conversation: {played[-1].recording.error}"
        unreached = Outcome(status=final.status, recording=Recording(error=error, cost_usd=0.0))
        return played + [unreached] * (len(self.turns) - len(played))

    def _as_recorded(self, outcome: Outcome) -> Outcome:
        fields = outcome.recording.model_dump()
        renamed = self.renaming.undo(fields)
        if renamed == fields:
            return outcome
        return outcome.model_copy(update={"recording": Recording.model_validate(renamed)})

    def _with_fresh_at(self, given: Any, path: Path) -> Any:
        if not path:
            return type(given)(self.renaming.fresh) if type(given) in (str, int) else given
        if not isinstance(given, dict) or path[0] not in given:
            return given
        return given | {path[0]: self._with_fresh_at(given[path[0]], path[1:])}

    def _with_fresh(self, value: Any, key: str | None = None) -> Any:
        if isinstance(value, dict):
            return {name: self._with_fresh(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self._with_fresh(item) for item in value]
        fresh, recorded = self.renaming
        if type(value) is not type(recorded) or value != recorded:
            return value
        is_id = len(str(value)) >= _DISTINCTIVE_CHARACTERS or key == self._paths[0][-1]
        return fresh if is_id else value
