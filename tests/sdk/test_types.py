import dataclasses
import enum
import json
from collections import Counter, defaultdict, deque, namedtuple
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pytest
from pydantic import BaseModel

from goldtrace._types import marks_of, with_types
from goldtrace._values import Snapshot

Point = namedtuple("Point", "x y")


class Colour(enum.StrEnum):
    RED = "red"


class Order(BaseModel):
    placed: date


@dataclasses.dataclass
class Stock:
    by_store: dict
    colour: Colour


@pytest.mark.parametrize(
    "value",
    [
        {1: "a", 2: {3: "b"}},
        {1: "a", "2": "b", None: "c", 2.5: "d", False: "e", (1, "x"): "f", date(2026, 1, 5): "g"},
        [(1, ("a", [2])), {2}, frozenset({(1, 2)}), deque([1]), ()],
        {"total": Decimal("41.50"), "text": "41.50", "day": "2026-01-05"},
        [datetime(2026, 1, 5, 9, tzinfo=UTC), time(9), timedelta(days=1), UUID(int=7), Path("a/b")],
        [b"text", b"\xff", bytearray(b"a"), float("inf"), "Infinity"],
        [Counter({1: 2}), defaultdict(list, a=[1])],
        [Point(1, (2,)), Colour.RED, {Colour.RED: 1}, Order(placed=date(2026, 1, 5))],
        Stock({7: Decimal(1)}, Colour.RED),
    ],
)
def test_a_value_comes_back_as_it_went_in(value):
    snapshot = Snapshot()
    copied = snapshot.take(value)
    assert snapshot.lost_types
    stored = json.dumps([copied, list(marks_of(value, copied))])
    loaded = json.loads(stored)
    assert repr(with_types(*loaded)) == repr(value)
    assert json.dumps(loaded) == stored


def test_plain_json_needs_no_marks():
    snapshot = Snapshot()
    snapshot.take({"a": [1, 2.5, None, True, {"b": "c"}]})
    assert not snapshot.lost_types


@pytest.mark.parametrize(
    "mark",
    [[["a"], "date"], [["gone"], "tuple"], [["a"], "builtins:str"], [["a"], "this:s"], 7, []],
)
def test_a_mark_that_does_not_fit_changes_nothing(mark, capsys):
    assert with_types({"a": b"edited".hex()}, [mark]) == {"a": "656469746564"}
    assert not capsys.readouterr().out  # importing `this` would print
