"""Play each conversation once for all the cases that are turns of it."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from goldtrace_replay.candidates import outcomes
from goldtrace_replay.candidates.executor import Executor
from goldtrace_replay.candidates.play import IdArgument, Path, Play, id_paths, value_at
from goldtrace_replay.gate.procedure import AttemptRequest
from goldtrace_schemas.attempt import Arm, Outcome
from goldtrace_schemas.case import Case, Turn
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.trace import Recording

_Key = tuple[str, Arm, int]


def link_turns(cases: Sequence[Case], argument: IdArgument) -> list[Case]:
    """Give cases that were written by hand, or promoted by 0.1, the turns that came before them.

    Their conversation is the one that they name, or the value of the suite's argument. Its turns
    are in the order of the dataset.
    """
    path = argument.split(".") if argument else None
    if path and all(value_at(case.input, path) is None for case in cases):
        raise GoldtraceError(
            f"conversation_argument: no case's input has `{argument}`. Name the argument that "
            "holds the conversation's id, such as thread_id or config.configurable.thread_id."
        )
    linked = []
    so_far: dict[str, list[Turn]] = {}
    for case in cases:
        promoted = case.conversation and case.recorded and case.recorded.trace_id
        named = case.conversation or (value_at(case.input, path) if path else None)
        if named is not None:
            earlier = case.earlier_turns or ([] if promoted else so_far.get(str(named), []))
            case = case.model_copy(update={"conversation": str(named), "earlier_turns": earlier})
            so_far[str(named)] = [*earlier, Turn.of(case.input, case.recorded)]
        linked.append(case)
    return linked


@dataclass
class _Group:
    """The requests that one play answers, each under the place of its turn."""

    play: Play
    requests: dict[int, AttemptRequest] = field(default_factory=dict)
    futures: dict[int, Future[Outcome]] = field(default_factory=dict)

    def take(self, request: AttemptRequest) -> bool:
        """Add the request, if its case is a turn of this play and has the same history."""
        case, last = request.case, self.play.last
        place = len(case.earlier_turns)
        if place in self.requests or case.earlier_turns != last.earlier_turns[:place]:
            return False
        if case is not last and Turn.of(case.input, case.recorded) != last.earlier_turns[place]:
            return False
        self.requests[place] = request
        self.play.turns[place] = case
        return True


class Plays:
    """Runs a batch of requests. The first to be submitted of a conversation starts its play."""

    def __init__(
        self, executors: Mapping[Arm, Executor], requests: Iterable[AttemptRequest]
    ) -> None:
        self._executors = executors
        self._groups: dict[_Key, _Group] = {}
        # What the turns that no case asked for have cost. The caller empties this.
        self.unscored: deque[Recording] = deque()
        alike: dict[tuple[str | None, Arm, int], list[_Group]] = defaultdict(list)
        turns = [request for request in requests if request.case.conversation]
        for request in sorted(turns, key=lambda each: -len(each.case.earlier_turns)):
            if paths := self._id_paths(request):
                groups = alike[request.case.conversation, request.arm, request.number]
                longer = (
                    g for g in groups if len(g.play.turns) > len(request.case.earlier_turns) + 1
                )
                group = next((each for each in longer if each.take(request)), None)
                if group is None:
                    groups.append(group := _alone(request, paths))
                self._groups[_key(request)] = group

    def play_of(self, request: AttemptRequest) -> object:
        """Equal for the requests that share a play, which are best submitted together."""
        group = self._groups.get(_key(request))
        return group.play if group else _key(request)

    def is_under_way(self, request: AttemptRequest) -> bool:
        """Whether submitting the request would start no new work."""
        group = self._groups.get(_key(request))
        return bool(group and group.futures)

    def submit(self, request: AttemptRequest) -> Future[Outcome]:
        """A request that is submitted again, after a fault, gets a play of its own."""
        executor = self._executors[request.arm]
        group = self._groups.pop(_key(request), None)
        if group is None:
            if not (paths := self._id_paths(request)):
                return executor.submit(request.case)
            group = _alone(request, paths)
        if not group.futures:
            group.futures = {place: Future() for place in group.requests}
            executor.play(group.play).add_done_callback(lambda done: self._share(group, done))
        return group.futures[len(request.case.earlier_turns)]

    def _id_paths(self, request: AttemptRequest) -> list[Path]:
        executor = self._executors[request.arm]
        return id_paths(request.case, executor.id_argument) if executor.runs_the_app else []

    def _share(self, group: _Group, done: Future[Outcome]) -> None:
        if done.cancelled():
            for future in group.futures.values():
                outcomes.cancel(future)
            return
        try:
            ended = group.play.outcomes(done.result())
        except Exception as error:  # every future must end, whatever the app gave back
            fault = outcomes.failure("fault", f"The conversation cannot be read: {error!r}")
            ended = [fault] * len(group.play.turns)
        self.unscored += (e.recording for at, e in enumerate(ended) if at not in group.futures)
        for place, future in group.futures.items():
            future.set_result(ended[place])


def _alone(request: AttemptRequest, paths: list[Path]) -> _Group:
    group = _Group(Play(request.case, paths))
    group.take(request)
    return group


def _key(request: AttemptRequest) -> _Key:
    return request.case.id, request.arm, request.number
