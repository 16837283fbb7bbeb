"""How well, how cheaply and how fast a stored run's candidate did in its main pass."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from goldtrace_replay.gate.cost import is_unpriced, spent
from goldtrace_replay.gate.evidence import is_known, overall_mark, value_of
from goldtrace_replay.gate.statistics import MAX_UNKNOWN_SHARE, rate_interval
from goldtrace_replay.gate.units import unit_of
from goldtrace_schemas.attempt import Arm, Attempt
from goldtrace_schemas.run import Run

# The name of the rule that marks the run of a hopeless candidate.
STOPPED_EARLY = "stopped early"


@dataclass(frozen=True)
class Measure:
    value: float | None  # over all attempts; None if it is unknown
    by_unit: dict[str, float]  # for each case, or each conversation


@dataclass(frozen=True)
class Figures:
    # The share of attempts that passed every check. An unscored one did not, or a candidate
    # would gain from leaving its recording on the hard cases.
    quality: Measure
    cost: Measure  # the mean, in dollars
    tokens: Measure  # the mean
    latency: Measure  # the median, in milliseconds
    means: dict[str, Measure]  # of the evaluators that give a number, in the suite's order

    @property
    def interval(self) -> tuple[float, float] | None:
        rate, units = self.quality.value, len(self.quality.by_unit)
        return None if rate is None else rate_interval(rate, units)


def main_attempts(run: Run, arm: Arm = "candidate") -> list[Attempt]:
    """Leave out the reruns, which were made because a case failed and so would bias a rate."""
    return [attempt for attempt in run.draws if attempt.arm == arm and not attempt.rerun]


def figures_of(run: Run, checks: Collection[str], arm: Arm = "candidate") -> Figures:
    units = {case.id: unit_of(case) for case in run.dataset_cases}
    attempts = main_attempts(run, arm)
    marks = [(attempt, overall_mark(attempt, checks)) for attempt in attempts]
    known = list(filter(is_known, attempts))

    def measure(
        values: Sequence[tuple[Attempt, float | None]],
        typical: Callable[[Sequence[float]], float] = fmean,
    ) -> Measure:
        by_unit: dict[str, list[float]] = defaultdict(list)
        for attempt, value in values:
            if value is not None:
                by_unit[units.get(attempt.case_id, attempt.case_id)].append(value)
        seen = [value for each in by_unit.values() for value in each]
        if not seen or len(seen) < (1 - MAX_UNKNOWN_SHARE) * len(values):
            return Measure(None, {})
        return Measure(typical(seen), {unit: typical(each) for unit, each in by_unit.items()})

    is_priced = not any(is_unpriced(attempt.recording) for attempt in known)
    numeric = [c for c in checks if any(value_of(each, c) is not None for each in attempts)]
    return Figures(
        means={
            check: measure([(a, v) for a in attempts if (v := value_of(a, check)) is not None])
            for check in numeric
        },
        quality=measure([(each, mark == "pass") for each, mark in marks if mark != "skipped"]),
        cost=measure([(each, spent(each, "usd")) for each in known if is_priced]),
        tokens=measure([(each, spent(each, "tokens")) for each in known]),
        latency=measure([(each, each.recording.latency_ms) for each in known], median),
    )
