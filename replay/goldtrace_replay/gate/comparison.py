"""Whether a candidate is worse on one check than a baseline that was run under the same rules."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from goldtrace_replay.gate.evidence import CaseAttempts, distinct, failure_kinds, judged, mark
from goldtrace_replay.gate.statistics import (
    EPSILON,
    Stratum,
    binomial_tail,
    permutation_test,
    streak_chance,
)
from goldtrace_replay.gate.units import by_unit, count_units, unit_of
from goldtrace_schemas.attempt import Attempt

# One attempt at a unit, which holds an attempt for each of its turns.
_Play = Sequence[Attempt | None]
_Plays = tuple[list[_Play], list[_Play]]  # the candidate's and the baseline's

# A case that the baseline passed only sometimes can cross any of many thresholds, so its
# chance is multiplied to pay for trying them all.
_MIXED_RECORD_PENALTY = 10


@dataclass(frozen=True)
class Rise:
    """How often something happened on each side, in the cases where it happened at all."""

    p: float  # the chance of such a rise if nothing had changed
    candidate: tuple[int, int]  # the attempts in which it happened, and all attempts
    baseline: tuple[int, int]
    cases: list[str]  # those in which it rose, the steepest first


@dataclass(frozen=True)
class Comparison:
    not_right: Rise  # attempts that failed or went unscored
    unscored: Rise
    failed: Rise  # among scored attempts
    kinds: dict[str, Rise]  # by the names in `Score.failures`, among scored attempts
    broken: list[CaseAttempts]  # they fail every time now, and the baseline passed them
    broken_p: float

    @property
    def rises(self) -> list[Rise]:
        return [self.not_right, self.failed, *self.kinds.values()]


def compare(check: str, cases: Sequence[CaseAttempts], total: int) -> Comparison:
    """Test one check. Of the `total` cases, those that neither version ever missed may be left out.

    Each case is compared only with itself, so hard and easy cases add no noise to each other.
    """
    compared = [attempts for attempts in cases if attempts.baseline]
    strata = [plays for unit in by_unit(compared) for plays in _strata(unit, check)]

    def is_scored(play: _Play) -> bool:
        marks = [mark(turn, check) for turn in play]
        return "fail" in marks or "unscored" not in marks

    scored = [([*filter(is_scored, ours)], [*filter(is_scored, theirs)]) for ours, theirs in strata]
    kinds = {
        kind
        for ours, _ in scored
        for play in ours
        for turn in play
        for kind in failure_kinds(turn, check)
    }
    if not _says_how_it_failed(compared, check):
        kinds = set()

    def kind_rise(kind: str) -> Rise:
        return _rise(scored, lambda turn: kind in failure_kinds(turn, check))

    broken, broken_p = _broken_cases(compared, check, total)
    return Comparison(
        not_right=_rise(strata, lambda turn: mark(turn, check) in ("fail", "unscored")),
        unscored=_rise(strata, lambda turn: mark(turn, check) == "unscored"),
        failed=_rise(scored, lambda turn: mark(turn, check) == "fail"),
        kinds={kind: kind_rise(kind) for kind in sorted(kinds)},
        broken=broken,
        broken_p=broken_p,
    )


def _says_how_it_failed(cases: Sequence[CaseAttempts], check: str) -> bool:
    """False for a baseline frozen without kinds of failure, against which every kind would rise."""
    failures = [
        attempt
        for attempts in cases
        for attempt in attempts.baseline.values()
        if attempt.status == "ok" and mark(attempt, check) == "fail"
    ]
    return not failures or any(failure_kinds(attempt, check) for attempt in failures)


def _strata(unit: Sequence[CaseAttempts], check: str) -> Iterator[_Plays]:
    """Give groups of plays that either version was as likely to make, had nothing changed."""
    ours = _plays([turn.compared("candidate") for turn in unit])
    theirs = _plays([turn.compared("baseline") for turn in unit])
    our_news, their_news = _is_new(ours, check), _is_new(theirs, check)
    if all(our_news) and all(their_news):
        yield ours, theirs
        return
    # A judge's verdict on identical outputs is one observation. Dropping repeats from sides of
    # different lengths would be unfair to one, so only pairs that are new on both sides count.
    for index in range(min(len(ours), len(theirs))):
        if our_news[index] and their_news[index]:
            yield [ours[index]], [theirs[index]]


def _plays(turns: Sequence[Sequence[Attempt | None]]) -> list[_Play]:
    return list(zip(*turns, strict=False))


def _is_new(plays: Sequence[_Play], check: str) -> list[bool]:
    keys = [tuple(judged(turn, check) for turn in play) for play in plays]
    first = {key: index for index, key in reversed(list(enumerate(keys)))}
    return [not any(key) or first[key] == index for index, key in enumerate(keys)]


def _rise(strata: Sequence[_Plays], happened: Callable[[Attempt | None], bool]) -> Rise:
    counts = [
        Stratum(*([sum(map(happened, play)) for play in side] for side in sides))
        for sides in strata
    ]
    counts = [each for each in counts if any(each.candidate) or any(each.baseline)]
    ours = [count for each in counts for count in each.candidate]
    theirs = [count for each in counts for count in each.baseline]
    moves: dict[str, float] = defaultdict(float)
    for sides in strata:
        for sign, side in zip((1, -1), sides, strict=True):
            for turn in (turn for play in side for turn in play if turn and happened(turn)):
                moves[turn.case_id] += sign / len(side)
    return Rise(
        permutation_test(counts),
        (sum(map(bool, ours)), len(ours)),
        (sum(map(bool, theirs)), len(theirs)),
        sorted((case for case in moves if moves[case] > EPSILON), key=lambda case: -moves[case]),
    )


def _broken_cases(
    cases: Sequence[CaseAttempts], check: str, total: int
) -> tuple[list[CaseAttempts], float]:
    """Find the cases that stopped working, and the chance of so many if nothing had changed.

    A test of the pass rate would drown a few such cases in the noise of the others.
    """
    broken, fixed = [], []
    chances: dict[str, float] = {}
    for attempts in cases:
        theirs = [mark(attempt, check) for attempt in distinct(attempts.baseline.values(), check)]
        failed = theirs.count("fail")
        passed = len(theirs) - failed - theirs.count("unscored")
        if passed and passed >= failed and attempts.is_broken(check):
            broken.append(attempts)
            chance = streak_chance(passed, passed + failed, attempts.failure_streak(check)[1])
            chance *= _MIXED_RECORD_PENALTY if failed else 1
            unit = unit_of(attempts.case)
            chances[unit] = min(chance, chances.get(unit, 1.0))
        elif failed and not passed:
            ours = {mark(attempt, check) for attempt in attempts.candidate.values()}
            if ours - {"unscored"} == {"pass"}:
                fixed.append(attempts.case)
    # Each unit that the candidate fixed cancels one of the clearest that it broke.
    ranked = sorted(chances.values())[count_units(fixed) :]
    tails = (binomial_tail(rank, total, chance) for rank, chance in enumerate(ranked, 1))
    return broken, min(tails, default=1.0)
