"""Which arguments a workflow generates anew in each run, so that they cannot be compared.

The baseline's runs decide: a generated value never repeats in them, and comes from no input or
read. For an argument that no baseline has shown, its name and shape decide.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from goldtrace_evaluators.actions.approved import calls_of
from goldtrace_evaluators.arguments import Difference
from goldtrace_evaluators.generated import could_be_generated, looks_generated, moment, same_moment
from goldtrace_evaluators.values import MISSING, as_json, leaves_by_path, structured
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.case import Case
from goldtrace_schemas.score import CallPair
from goldtrace_schemas.trace import Recording, ToolCall

AS_APPROVED = "="
_DIGEST_CHARACTERS = 8
# Counters and short random values meet by chance now and then.
_CHANCE_REPEATS = 0.02

Argument = tuple[str, str]  # a tool, and a dotted path into its arguments


class Sources:
    """What one run was told before each of its calls."""

    def __init__(self, case: Case, run: Recording | None) -> None:
        self._case = case
        self._run = run or Recording()

    def hold(self, value: Any, call: ToolCall) -> bool:
        # A call's own result, and those after it, may only be echoing the value.
        text, starts = self._text
        return text.find(as_json(value).strip('"'), 0, starts.get(id(call), len(text))) >= 0

    @cached_property
    def _text(self) -> tuple[str, dict[int, int]]:
        prompts = {
            message.content: None
            for call in self._run.llm_calls[:1]
            for message in call.messages
            if message.role != "assistant"
        }
        earlier = [
            [turn.input, [call.result for call in calls_of(turn.recorded or Recording())]]
            for turn in self._case.earlier_turns
        ]
        documents = [each.content for call in self._run.retrievals for each in call.documents]
        parts = [as_json([self._case.input, list(prompts), earlier, documents])]
        starts, length = {}, len(parts[0])
        for call in calls_of(self._run):
            starts[id(call)] = length
            parts.append(as_json(call.result))
            length += len(parts[-1])
        return "".join(parts), starts


class Variation:
    def __init__(self, approved: Iterable[Sequence[ToolCall]] = ()) -> None:
        """`approved` holds each case's calls. A value that two cases share is a constant."""
        cases_with: Counter[tuple[Argument, Any]] = Counter()
        for calls in approved:
            cases_with.update(
                {((call.name, path), value) for call in calls for path, value in _suspects(call)}
            )
        self._constants = {
            (argument, value)
            for (argument, value), count in cases_with.items()
            if count > 1 and moment(argument[1], value) is None
        }
        self._never_repeats: dict[Argument, bool] = {}

    def learn(self, baseline: Iterable[tuple[str, Sequence[CallPair]]]) -> bool:
        """Take in the pairs of each of the baseline's attempts, with its case's id.

        Return whether scores that were made earlier could now come out differently.
        """
        seen: Counter[Argument] = Counter()
        repeated: Counter[Argument] = Counter()
        earlier: set[tuple[str, Argument, str]] = set()
        for case_id, pairs in baseline:
            values = {
                (case_id, (pair.tool, path), digest)
                for pair in pairs
                for path, digest in pair.unsourced.items()
            }
            seen.update(argument for _, argument, _ in values)
            repeated.update(each[1] for each in values if each[2] == AS_APPROVED or each in earlier)
            earlier |= values
        before = self._never_repeats
        self._never_repeats = {
            argument: repeated[argument] <= _CHANCE_REPEATS * count
            for argument, count in seen.items()
        }
        return self._never_repeats != before

    def is_generated(self, tool: str, difference: Difference, *, has_time: bool) -> bool:
        """Decide for a value that comes from no input or read on either side.

        `has_time` says that the case was replayed at its recorded time.
        """
        name, approved, actual = difference.name, difference.approved, difference.actual
        if approved is MISSING:  # A reviewer cannot be asked to write a request id.
            return looks_generated(name, actual)
        if not (could_be_generated(name, approved) and could_be_generated(name, actual)):
            return False
        if same_moment(name, approved, actual):
            return True
        argument = tool, difference.argument
        if argument in self._never_repeats:
            return self._never_repeats[argument]
        if (argument, approved) in self._constants:
            return False
        if moment(name, approved) is not None:
            return not has_time and looks_generated(name, approved)
        return looks_generated(name, approved) or looks_generated(name, actual)


def unsourced_values(
    approved: ToolCall, actual: ToolCall, sources: Sources, new_sources: Sources
) -> dict[str, str]:
    """Note how each value came out that could be generated, for `Variation.learn`."""
    given = dict(_suspects(actual))
    noted = {}
    for path, value in dict(_suspects(approved)).items():
        if path not in given or sources.hold(value, approved):
            continue
        new = given[path]
        is_steady = new == value or same_moment(path, value, new) or new_sources.hold(new, actual)
        noted[path] = AS_APPROVED if is_steady else fingerprint(new)[:_DIGEST_CHARACTERS]
    return noted


def _suspects(call: ToolCall) -> Iterator[tuple[str, Any]]:
    for path, value in leaves_by_path(structured(call.arguments)):
        if could_be_generated(path.rpartition(".")[2], value):
            yield path, value
