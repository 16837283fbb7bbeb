"""How often each tool and each argument agreed with what was approved.

One argument that is now always wrong hides in a weak agent's pass rate, and stands out here.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable

from goldtrace_schemas.attempt import Arm, Attempt
from goldtrace_schemas.score import Agreement, CallPair, Share


def agreement(attempts: Iterable[Attempt]) -> list[Agreement]:
    """Give a row for each tool, and after it one for each argument. Reruns are not counted."""
    pairs: dict[tuple[str, str], dict[Arm, list[CallPair]]] = defaultdict(
        lambda: {"candidate": [], "baseline": []}
    )
    for attempt in attempts:
        for name, score in () if attempt.rerun else attempt.scores.items():
            for pair in score.calls:
                pairs[name, pair.tool][attempt.arm].append(pair)
    return [
        row
        for (evaluator, tool), arms in sorted(pairs.items())
        for row in _rows(evaluator, tool, arms["candidate"], arms["baseline"])
    ]


def _rows(
    evaluator: str, tool: str, ours: list[CallPair], theirs: list[CallPair]
) -> Iterable[Agreement]:
    yield Agreement(evaluator=evaluator, tool=tool, candidate=_whole(ours), baseline=_whole(theirs))
    left_out = dict.fromkeys(path for pair in ours + theirs for path in pair.left_out)
    named = (name for pair in ours if isinstance(pair.approved, dict) for name in pair.approved)
    (made, wrong), (made_before, wrong_before) = _by_argument(ours), _by_argument(theirs)
    for name in dict.fromkeys([*named, *wrong, *wrong_before, *left_out]):
        is_left_out = name in left_out and not (wrong[name] or wrong_before[name])
        yield Agreement(
            evaluator=evaluator,
            tool=tool,
            argument=name,
            left_out=name in left_out,
            candidate=None if is_left_out else _share(made - wrong[name], made),
            baseline=None if is_left_out else _share(made_before - wrong_before[name], made_before),
        )


def _whole(pairs: list[CallPair]) -> Share | None:
    return _share(sum(pair.status == "same" for pair in pairs), len(pairs))


def _by_argument(pairs: list[CallPair]) -> tuple[int, Counter[str]]:
    """Count the calls that were both approved and made, and each argument's misses among them."""
    made = [pair for pair in pairs if pair.status in ("same", "differs")]
    wrong = Counter(name for pair in made for name in {p.partition(".")[0] for p in pair.differs})
    return len(made), Counter(dict(sorted(item for item in wrong.items() if item[0])))


def _share(agreed: int, compared: int) -> Share | None:
    return Share(agreed=agreed, compared=compared) if compared else None
