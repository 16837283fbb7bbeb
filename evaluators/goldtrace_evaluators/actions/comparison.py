"""One run's calls against one case's approved calls."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

from goldtrace_evaluators.actions.pairing import pair_calls
from goldtrace_evaluators.actions.variation import Sources, Variation, unsourced_values
from goldtrace_evaluators.arguments import ArgumentRules, Difference, differences
from goldtrace_evaluators.prose import changed_facts
from goldtrace_evaluators.values import MISSING, show, structured
from goldtrace_schemas.case import Case
from goldtrace_schemas.score import CallPair
from goldtrace_schemas.trace import Recording, ToolCall

_SHOWN_DIFFERENCES = 3
_LONG_TEXT = 60


@dataclass
class Compared:
    pair: CallPair
    call: ToolCall | None = None  # the new one
    problem: str | None = None


@dataclass
class CallComparison:
    case: Case
    run: Recording
    rules: Mapping[str, ArgumentRules]  # by tool
    defaults: Mapping[str, dict[str, Any]]  # by tool
    variation: Variation

    def compare(
        self, approved: Sequence[ToolCall], actual: Sequence[ToolCall], *, in_order: bool
    ) -> list[Compared]:
        """Give the approved calls in their order, each with its new call, and then extra calls."""
        paired = pair_calls(approved, actual, self.distance)
        compared = [
            self._pair(call, actual[paired[at]]) if at in paired else _missing(call)
            for at, call in enumerate(approved)
        ]
        for before, after in pairwise(sorted(paired)) if in_order else ():
            if paired[after] < paired[before]:
                where = f"before {approved[before].name}, approved after it"
                mark_out_of_order(compared[after], f"{approved[after].name}: called {where}")
        taken = set(paired.values())
        return compared + [extra(call) for at, call in enumerate(actual) if at not in taken]

    def distance(self, approved: ToolCall, actual: ToolCall) -> int:
        return sum(not generated for _, generated in self._differences(approved, actual))

    @cached_property
    def _sources(self) -> tuple[Sources, Sources]:
        return Sources(self.case, self.case.recorded), Sources(self.case, self.run)

    def _pair(self, approved: ToolCall, actual: ToolCall) -> Compared:
        found = list(self._differences(approved, actual))
        wrong = [each for each, generated in found if not generated]
        pair = CallPair(
            tool=approved.name,
            approved=structured(approved.arguments),
            actual=structured(actual.arguments),
            left_out=list(dict.fromkeys(each.argument for each, generated in found if generated)),
        )
        if self.case.expected_actions is None:
            pair.unsourced = unsourced_values(approved, actual, *self._sources)
        compared = Compared(pair, actual)
        if wrong:
            mark_different(compared, wrong, "; ".join(map(_described, wrong[:_SHOWN_DIFFERENCES])))
        return compared

    def _differences(
        self, approved: ToolCall, actual: ToolCall
    ) -> Iterator[tuple[Difference, bool]]:
        """Yield each difference, and whether it is in a generated value."""
        rules = self.rules.get(approved.name, {})
        before, now = self._sources
        # Replay withholds a recorded result from a namesake, and not from a tool that only moved.
        functions = approved.function, actual.function
        if all(functions) and len(set(functions)) > 1 and actual.answered_from == "stub":
            yield Difference(("function",), *functions), False
        has_time = bool(self.case.recorded and self.case.recorded.started_at)
        for each in differences(self._whole(approved), self._whole(actual), rules):
            is_generated = (
                each.argument not in rules
                and self.variation.is_generated(approved.name, each, has_time=has_time)
                and not (each.approved is not MISSING and before.hold(each.approved, approved))
                and not now.hold(each.actual, actual)
            )
            yield each, is_generated

    def _whole(self, call: ToolCall) -> Any:
        arguments = structured(call.arguments)
        defaults = self.defaults.get(call.name)
        return defaults | arguments if defaults and isinstance(arguments, dict) else arguments


def mark_different(compared: Compared, wrong: Sequence[Difference], how: str) -> None:
    pair = compared.pair
    pair.status = "differs"
    pair.differs = list(dict.fromkeys(each.argument for each in wrong))
    pair.first_difference = list(wrong[0].path)
    compared.problem = f"{pair.tool}: {how}"


def mark_out_of_order(compared: Compared, problem: str) -> None:
    if compared.pair.status == "same":
        compared.pair.status = "out_of_order"
    compared.problem = "; ".join(filter(None, (compared.problem, problem)))


def extra(call: ToolCall) -> Compared:
    arguments = structured(call.arguments)
    pair = CallPair(tool=call.name, status="extra", actual=arguments)
    return Compared(pair, call, f"{call.name}: an extra call{_with(arguments)}")


def _missing(call: ToolCall) -> Compared:
    arguments = structured(call.arguments)
    pair = CallPair(tool=call.name, status="missing", approved=arguments)
    return Compared(pair, None, f"{call.name}: an approved call is missing{_with(arguments)}")


def _with(arguments: Any) -> str:
    return "" if arguments in (None, {}) else f", with {show(arguments)}"


def _described(difference: Difference) -> str:
    path, approved, actual = difference
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    name = "".join(steps).removeprefix(".") or "arguments"
    if isinstance(approved, str) and isinstance(actual, str) and len(approved) > _LONG_TEXT:
        # Two long texts look alike when they are cut short.
        lost, added = changed_facts(approved, actual)
        if lost or added:
            return f"{name} has {show(added)}, approved {show(lost)}"
    return f"{name} {show(actual)}, approved {show(approved)}"
