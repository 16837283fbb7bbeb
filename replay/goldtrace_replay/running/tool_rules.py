"""The rules that keep a run from passing on answers that hid what the candidate's tools do."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import exp, lgamma

from goldtrace_evaluators.actions.approved import recorded_calls
from goldtrace_replay.baselines.tools import RewordedShare, calls_of, reworded_share
from goldtrace_replay.candidates.info import StepInfo
from goldtrace_replay.candidates.settings import ToolSettings
from goldtrace_replay.gate.verdicts import case_rule, unchecked
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.case import Case
from goldtrace_schemas.run import RuleResult
from goldtrace_schemas.wording import first_few

_RAN = ("local", "live")
# "Far more often" is this much more of the attempts, when chance is this unlikely to explain it.
_REWORDED_RISE = 0.25
_REWORDED_CHANCE = 0.005


def not_exercised(attempts: Sequence[Attempt]) -> list[str]:
    calls = (call for attempt in attempts for call in calls_of(attempt))
    return sorted({call.name for call in calls if call.answered_from not in _RAN})


def unchecked_tools(
    attempts: Sequence[Attempt],
    steps: Mapping[str, StepInfo],
    sources: Mapping[str, set[str]],
    differing: Mapping[str, tuple[str, str]],
    settings: Mapping[str, ToolSettings],
) -> Iterator[RuleResult]:
    """A tool that did not run could be broken in any way, and no result would show it.

    `sources` are the baseline's source hashes, by name. `differing` has what each of the
    candidate's tools gave in a trial, with the case's id, if that was steadily not its recording.
    """
    called: dict[str, set[str]] = defaultdict(set)
    answered: dict[str, set[str]] = defaultdict(set)
    for call in (call for attempt in attempts for call in calls_of(attempt) if call.source_hash):
        called[call.name].add(call.source_hash or "")
        if call.answered_from not in _RAN:
            answered[call.name].add(call.source_hash or "")

    def has_changed(name: str) -> bool:
        if name in called:
            return not answered[name] <= sources[name]
        return sources[name].isdisjoint(steps[name].source_hashes)

    # A prompt candidate has no code, so its steps have no hashes.
    open_to_doubt = [
        name
        for name, step in sorted(steps.items())
        if step.source_hashes and not _is_accepted(name, step, settings)
    ]
    if changed := [name for name in open_to_doubt if name in sources and has_changed(name)]:
        finding = unchecked(
            f"The source of {first_few(changed)}, or code that it uses, has changed since the "
            f"baseline, but replay did not run it. {_remedy(changed, steps)}"
        )
        yield case_rule("changed code", "coverage", "is exercised", finding)
    others = [name for name in open_to_doubt if name not in changed and answered[name]]
    if others := [name for name in others if name in differing]:
        finding = unchecked(
            f"Replay answered {first_few(others)} from the recording, which is not what it gives "
            f"when it is tried. {_remedy(others, steps)} Or freeze a baseline on the version that "
            f"you trust. {others[0]} gave"
        ).quoting(*differing[others[0]])
        yield case_rule("changed results", "coverage", "are exercised", finding)


def changed_data_notes(
    attempts: Sequence[Attempt], cases: Sequence[Case], sources: Mapping[str, set[str]]
) -> Iterator[str]:
    """A database that has moved on since the freeze fails cases though no code has changed."""
    by_id = {case.id: case for case in cases}
    changed: dict[str, None] = {}
    for attempt in attempts:
        if not any(score.status == "fail" for score in attempt.scores.values()):
            continue
        recorded = {
            (call.name, fingerprint(call.arguments)): call.result
            for call in recorded_calls([by_id[attempt.case_id]])
        }
        for call in calls_of(attempt):
            if call.answered_from == "local" and call.source_hash in sources.get(call.name, ()):
                key = call.name, fingerprint(call.arguments)
                if recorded.get(key, call.result) != call.result:
                    changed[call.name] = None
    if names := list(changed):
        yield (
            f"In cases that failed, {first_few(names)} ran for real and gave other results than "
            "the recording, with the same code. If its data is not the change under test, add "
            f"`tools: {{{names[0]}: recorded}}`."
        )


def _version_of(step: StepInfo) -> str:
    return fingerprint(step.source_hashes)[:8]


def _is_accepted(name: str, step: StepInfo, settings: Mapping[str, ToolSettings]) -> bool:
    return name in settings and settings[name].accept in (True, _version_of(step))


def _remedy(names: Sequence[str], steps: Mapping[str, StepInfo]) -> str:
    accepted = ", ".join(f'{name}: {{accept: "{_version_of(steps[name])}"}}' for name in names)
    readers = [name for name in names if not steps[name].writes and steps[name].policy != "live"]
    live = f"with `tools: {{{readers[0]}: live}}`, or " if readers else ""
    return f"Test it {live}by other means and then add `tools: {{{accepted}}}`."


def reworded_rule(
    attempts: Sequence[Attempt], theirs: RewordedShare | None
) -> Iterator[RuleResult]:
    """Queries that have all changed might find other documents, which a recording cannot show."""
    ours = reworded_share(attempts)
    if theirs is None or not (ours.needed and theirs.attempts):
        return
    share, usual = ours.needed / ours.attempts, theirs.needed / theirs.attempts
    if share - usual >= _REWORDED_RISE and _chance_of(ours, theirs) <= _REWORDED_CHANCE:
        name = next(
            call.name
            for attempt in attempts
            for call in calls_of(attempt)
            if call.answered_from == "reworded"
        )
        finding = unchecked(
            f"{share:.0%} of attempts were answered from a query in other words, against "
            f"{usual:.0%} of the baseline's. To test the new queries, add "
            f"`tools: {{{name}: live}}`."
        )
        yield case_rule("reworded queries", "coverage", "as in the baseline", finding)


def _chance_of(ours: RewordedShare, theirs: RewordedShare) -> float:
    """Fisher's exact test, one-sided."""

    def ways(among: int, chosen: int) -> float:
        return lgamma(among + 1) - lgamma(chosen + 1) - lgamma(among - chosen + 1)

    needed = ours.needed + theirs.needed
    every_way = ways(ours.attempts + theirs.attempts, needed)
    return sum(
        exp(ways(ours.attempts, count) + ways(theirs.attempts, needed - count) - every_way)
        for count in range(ours.needed, min(needed, ours.attempts) + 1)
    )
