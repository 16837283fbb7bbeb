"""A change as a list of edits, any subset of which can be applied to the baseline."""

import re
from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import islice, pairwise, product, zip_longest
from pathlib import Path
from typing import NamedTuple

from goldtrace_replay.candidates.settings import CandidateSpec
from goldtrace_replay.explaining.experiments import Subset
from goldtrace_replay.worker.messages import CheckoutPlan

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_ENDS_PASSAGE = re.compile(r"(^|[.!?:。！？][\"'”’)]*)\s*$")
_LIST_ITEM = re.compile(r"\s*([-*•#]+|\d+[.)])\s")
# In a longer file, common lines are not matched by themselves, which would take quadratic time.
_EXACT_DIFF_LINES = 2_000
_MAX_PAIRS = 2_500  # The passages of a larger hunk are paired in order.
_REWORDED = 0.25


@dataclass(frozen=True)
class Edit:
    # The path from the repository's root. For an edit of the candidate's own keys, it is the
    # suite's file or the option that replaced them.
    file: str
    lines: tuple[int, int] | None  # the first and last in the new file, or in the old if `deleted`
    diff: str
    key: str | None = None  # the setting, for an edit of the suite's `candidate`
    deleted: bool = False  # it takes lines or a file away, and writes nothing in their place


class Version(NamedTuple):
    spec: CandidateSpec
    checkout: tuple[Path, CheckoutPlan] | None = None  # None runs it from the working tree


class Change(ABC):
    """All that differs between a baseline and a candidate."""

    def __init__(self, since: str) -> None:
        self.since = since  # names the baseline in a sentence
        self.edits: list[Edit] = []
        self.notes: list[str] = []
        self.is_exact = True  # False if the version with no edits may not be the baseline

    @abstractmethod
    def version(self, subset: Subset) -> AbstractContextManager[Version]:
        """Build the baseline with these edits, outside the project. Several may be open at once."""


class _Hunk(NamedTuple):
    old: range
    new: range


class TextChange:
    """The edits of one text. A `prose` hunk is cut further, into paragraphs and whole lines."""

    def __init__(self, file: str, old: str, new: str, *, prose: bool) -> None:
        self._old, self._new = _LINE.findall(old), _LINE.findall(new)
        is_long = len(self._new) > _EXACT_DIFF_LINES
        matcher = SequenceMatcher(None, self._old, self._new, autojunk=is_long)
        self._hunks = [
            _Hunk(range(old_start, old_end), range(new_start, new_end))
            for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes()
            if tag != "equal"
        ]
        if prose:
            self._hunks = [part for hunk in self._hunks for part in self._parts(hunk)]
        self.edits = [self._edit(file, hunk) for hunk in self._hunks]

    def text_with(self, places: Container[int]) -> str:
        """Give the old text with the edits at these places applied."""
        lines, done = [], 0
        for place, hunk in enumerate(self._hunks):
            if place in places:
                lines += self._old[done : hunk.old.start] + [self._new[at] for at in hunk.new]
                done = hunk.old.stop
        lines += self._old[done:]
        # A last line with no line break may now have others after it.
        return "".join([*(line.removesuffix("\n") + "\n" for line in lines[:-1]), *lines[-1:]])

    def _parts(self, hunk: _Hunk) -> Iterator[_Hunk]:
        """Pair the passages that are most alike, so that a rewording is one edit."""
        olds, news = _passages(self._old, hunk.old), _passages(self._new, hunk.new)
        pairs = [_Hunk(*pair) for pair in islice(product(olds, news), _MAX_PAIRS + 1)]
        best = max(pairs, key=self._likeness) if 0 < len(pairs) <= _MAX_PAIRS else None
        if best and self._likeness(best) >= _REWORDED:
            sides = list(zip(hunk, best, strict=True))
            yield from self._parts(
                _Hunk(*(range(whole.start, part.start) for whole, part in sides))
            )
            yield best
            yield from self._parts(_Hunk(*(range(part.stop, whole.stop) for whole, part in sides)))
            return
        for old, new in zip_longest(olds, news):
            yield _Hunk(
                old or range(hunk.old.stop, hunk.old.stop),
                new or range(hunk.new.stop, hunk.new.stop),
            )

    def _likeness(self, hunk: _Hunk) -> float:
        """Give the share of their words that the two sides have in common."""
        old, new = (
            set(re.findall(r"\w+", "".join(lines[places.start : places.stop]).lower()))
            for lines, places in ((self._old, hunk.old), (self._new, hunk.new))
        )
        return len(old & new) / max(len(old | new), 1)

    def _edit(self, file: str, hunk: _Hunk) -> Edit:
        lines = [f"@@ -{_span(hunk.old)} +{_span(hunk.new)} @@"]
        for sign, text, places in (("-", self._old, hunk.old), ("+", self._new, hunk.new)):
            lines += [sign + text[at].rstrip("\r\n") for at in places]
        written = [at + 1 for at in hunk.new if self._new[at].strip()]
        removed = [at + 1 for at in hunk.old if self._old[at].strip()]
        deleted = not written and (bool(removed) or not hunk.new)
        named = written or removed or [at + 1 for at in hunk.new or hunk.old]
        return Edit(file, (named[0], named[-1]), "\n".join(lines), deleted=deleted)


def _passages(lines: Sequence[str], places: range) -> list[range]:
    """Cut after each line that ends a sentence. Blank lines stay with the text before them."""
    first = next((at for at in places if lines[at].strip()), places.stop)
    cuts = [
        at
        for at in range(first + 1, places.stop)
        if lines[at].strip()
        and (_ENDS_PASSAGE.search(lines[at - 1]) or _LIST_ITEM.match(lines[at]))
    ]
    return [range(*ends) for ends in pairwise([places.start, *cuts, places.stop])] if places else []


def _span(places: range) -> str:
    return f"{places.start + bool(places)},{len(places)}"


def key_edit(source: str, key: str, old: object, new: object) -> Edit:
    return Edit(source, None, f"-{key}: {old}\n+{key}: {new}", key)
