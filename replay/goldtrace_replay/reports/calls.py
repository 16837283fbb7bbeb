"""Approved and new tool calls side by side, and how often they agreed, for every format."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, get_args

from goldtrace_evaluators.actions.approved import calls_of
from goldtrace_replay.gate.evidence import is_known
from goldtrace_schemas.run import Run
from goldtrace_schemas.score import Agreement, CallPair, Share
from goldtrace_schemas.trace import Rung
from goldtrace_schemas.wording import amount, counted, first_few

Segment = tuple[str, bool]  # text, and whether it is marked

NO_CALL = "(no call)"
_RUNG_WORDS = {"recording": "recorded", "stub": "stubbed"}
_RUNGS: tuple[str, ...] = get_args(Rung)


@dataclass(frozen=True)
class CallRow:
    approved: list[Segment]
    new: list[Segment]
    status: str  # empty where the calls agree


@dataclass(frozen=True)
class AgreementRow:
    name: str
    is_argument: bool
    candidate: str
    baseline: str


def call_rows(pairs: Sequence[CallPair], width: int, most: int) -> list[CallRow]:
    """Give at most `most` rows, with those that differ kept first. A side is cut to about `width`.

    The first difference of each pair is marked, and is never what gets cut.
    """
    kept = sorted(range(len(pairs)), key=lambda at: pairs[at].status == "same")[:most]
    return [_row(pairs[at], width) for at in sorted(kept)]


def as_line(segments: Sequence[Segment]) -> str:
    """Mark with characters, for where there is no colour."""
    return "".join(f"»{text}«" if marked else text for text, marked in segments)


def merged(segments: Iterable[Segment]) -> list[Segment]:
    """Join neighbours that are marked alike."""
    runs = groupby(segments, key=lambda segment: segment[1])
    return [("".join(text for text, _ in run), marked) for marked, run in runs]


def _row(pair: CallPair, width: int) -> CallRow:
    path = pair.first_difference if pair.status == "differs" else None
    approved, new = (
        _shortened(_call(pair.tool, arguments, path), width)
        for arguments in (pair.approved, pair.actual)
    )
    if pair.status == "missing":
        new = [(NO_CALL, True)]
    elif pair.status == "extra":
        approved, new = [(NO_CALL, False)], [(as_line(new), True)]
    elif pair.status == "out_of_order":
        new = [(as_line(new), True)]
    return CallRow(approved, new, "" if pair.status == "same" else pair.status.replace("_", " "))


def _call(tool: str, arguments: Any, path: Sequence[str | int] | None) -> list[Segment]:
    if arguments is None and path is None:
        return [(tool, False)]
    return merged([(f"{tool} ", False), *_spelt(arguments, path)])


def _spelt(value: Any, path: Sequence[str | int] | None) -> Iterator[Segment]:
    """Spell a value as JSON, with the part at `path` marked."""
    if not path or not isinstance(value, dict | list):
        yield _json(value), path is not None
        return
    items = dict(value) if isinstance(value, dict) else dict(enumerate(value))
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    yield opening, False
    for position, (key, item) in enumerate(items.items()):
        yield ", " * bool(position) + (f"{_json(key)}: " if opening == "{" else ""), False
        yield from _spelt(item, path[1:] if key == path[0] else None)
    if path[0] not in items:
        yield ", " * bool(items), False
        yield f"(no {path[0]})", True
    yield closing, False


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _shortened(segments: list[Segment], width: int) -> list[Segment]:
    if sum(len(text) for text, _ in segments) <= width:
        return segments
    room = width // len(segments)
    shortened = []
    for position, (text, marked) in enumerate(segments):
        if len(text) > room:
            leads_to_mark = not marked and position + 1 < len(segments)
            text = (
                f"{text[: room // 2]}…{text[-room // 2 :]}" if leads_to_mark else f"{text[:room]}…"
            )
        shortened.append((text, marked))
    return shortened


def agreement_rows(run: Run, *, only_misses: bool = False) -> list[AgreementRow]:
    """With `only_misses`, leave out what always agreed on both sides."""
    has_several = len({each.evaluator for each in run.agreement}) > 1
    return [
        AgreementRow(
            name=_name(each) + (f" ({each.evaluator})" if has_several else ""),
            is_argument=each.argument is not None,
            candidate="left out"
            if each.left_out and not each.candidate
            else _share(each.candidate),
            baseline=_share(each.baseline),
        )
        for each in run.agreement
        if not only_misses
        or any(s and s.agreed < s.compared for s in (each.candidate, each.baseline))
    ]


def _name(row: Agreement) -> str:
    return f"{row.tool}.{row.argument}" if row.argument else row.tool


def _share(share: Share | None) -> str:
    if share is None:
        return "–"
    return f"{amount(share.agreed / share.compared, 'rate')} of {share.compared:,}"


def is_excerpt(run: Run) -> bool:
    """Say whether only some of the run's cases were read, as for one page of a large run."""
    return len(run.dataset_cases) < len(run.cases)


def call_facts(run: Run) -> Iterator[str]:
    """Say how much of the run was verified and by which rungs, and what was left out."""
    attempts = [each for each in run.draws if each.arm == "candidate" and not each.rerun]
    if run.rungs and attempts and not is_excerpt(run):
        verified = list(filter(is_known, attempts))
        lowest = Counter(
            max((call.answered_from for call in calls), key=_RUNGS.index, default="with no read")
            for each in verified
            for calls in [[call for call in calls_of(each.recording) if not call.writes]]
        )
        share = amount(len(verified) / len(attempts), "rate")
        rungs = f", by the lowest rung that each needed: {_by_rung(lowest)}" if verified else ""
        yield f"Verified {len(verified):,} of {counted(len(attempts), 'attempt')} ({share}){rungs}."
    if run.rungs:
        yield f"Tool calls answered: {_by_rung({str(k): n for k, n in run.rungs.items()})}."
    if left_out := [_name(each) for each in run.agreement if each.left_out]:
        yield f"Left out as generated anew in each run: {first_few(left_out, 20)}."


def _by_rung(counts: Counter[Any] | dict[str, int]) -> str:
    names = [name for name in dict.fromkeys([*_RUNGS, *counts]) if counts.get(name)]
    return ", ".join(f"{counts[name]:,} {_RUNG_WORDS.get(name, name)}" for name in names)
