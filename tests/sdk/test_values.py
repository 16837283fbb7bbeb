import importlib.util
import json
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import NamedTuple
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, ConfigDict, Field, HttpUrl, SecretStr, computed_field

import goldtrace
from goldtrace._parameters import Parameters
from goldtrace._source import source_hash
from goldtrace._values import TOO_LARGE, Snapshot, json_text, restore, to_json_value
from goldtrace_schemas.errors import GoldtraceError


class Label(Enum):
    WARM = "Warm lead"


class Point(NamedTuple):
    x: int


@dataclass
class Visit:
    day: date
    pages: set[str]


class Lead(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    next_action: str = Field(alias="nextAction")
    label: Label
    site: HttpUrl
    visits: list[Visit]

    @computed_field
    def score(self) -> int:
        return 80


LEAD = Lead(
    nextAction="call",
    label=Label.WARM,
    site="https://acme.vn/",
    visits=[Visit(date(2025, 1, 2), {"b", "a"})],
)


@pytest.mark.parametrize(
    ("value", "annotation"),
    [
        (LEAD, Lead),
        ([LEAD, None], list[Lead | None]),
        ({1: Decimal("0.10")}, dict[int, Decimal]),
        ((UUID(int=1), timedelta(seconds=1.5)), tuple[UUID, timedelta]),
        (datetime(2025, 1, 2, tzinfo=UTC), datetime),
        (Point(1), Point),
        ([b"text", b"\xff\x00"], list[bytes]),
        (float("inf"), float),
        (["007"], list[int]),
        ({"unexpected": 1}, list[str]),
        ("anything", Snapshot),
    ],
)
def test_a_value_comes_back_as_it_was(value, annotation):
    snapshot = Snapshot()
    restored = restore(json.loads(json_text(snapshot.take(value))), annotation)
    assert (restored, type(restored), snapshot.problem) == (value, type(value), None)


@given(
    st.recursive(
        st.none() | st.integers() | st.text(st.characters(exclude_categories=["Cs"])),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=8,
    )
    | st.just(["\ud83d", "\x00", 2**70])
)
def test_json_values_are_kept_exactly(value):
    assert json.loads(json_text(to_json_value(value)).encode()) == value


def test_a_restored_value_is_a_copy():
    recording = {"rows": [1]}
    restore(recording, dict)["rows"].clear()
    assert recording == {"rows": [1]}


def test_a_recording_that_no_longer_fits_its_model_says_so():
    with pytest.raises(GoldtraceError, match=r"does not fit Visit.*pages"):
        restore({"day": "2025-01-02"}, Visit)


class Hostile:
    def __getattribute__(self, name):
        raise RuntimeError(name)


def test_what_has_no_json_form_is_named_and_its_neighbours_kept():
    cycle = ["kept"]
    cycle.append(cycle)
    snapshot = Snapshot()
    taken = snapshot.take([cycle, Hostile(), SecretStr("hidden"), (n for n in ())])
    assert taken == [["kept", "<list>"], "<Hostile>", "<SecretStr>", "<generator>"]
    assert snapshot.problem == "a value of type list contains itself"


def test_size_and_depth_are_bounded():
    deep, doubling = [], [0] * 1000
    for _ in range(5000):
        deep = [deep]
    for _ in range(50):
        doubling = [doubling, doubling]
    assert "<list>" in json_text(to_json_value(deep))
    assert {to_json_value(huge) for huge in ("x" * 9_000_000, range(10**12), doubling)} == {
        TOO_LARGE
    }
    assert to_json_value("x" * 5_000_000) == "x" * 5_000_000


def one(lead: Lead):
    return lead


def several(text, /, day: date, *rest, loud=False, **extra):
    return text, day, rest, loud, extra


def partly_annotated(day: "date", db: "OnlyForTypeCheckers" = None):  # noqa: F821
    return day, db


@pytest.mark.parametrize(
    ("function", "args", "kwargs"),
    [
        (one, (LEAD,), {}),
        (several, ("a",), {"day": date(2025, 1, 2)}),
        (several, ("a", date(2025, 1, 2), 1, 2), {"loud": True, "more": 3}),
        (partly_annotated, (date(2025, 1, 2),), {}),
        (lambda: 1, (), {}),
        (lambda options: options, ({"options": 1},), {}),
        (lambda text="default": text, (), {}),
        (lambda **options: options, (), {"a": 1}),
    ],
)
def test_an_input_makes_the_same_call_again(function, args, kwargs):
    parameters = Parameters(function)
    again, again_by_name = parameters.from_input(to_json_value(parameters.to_input(args, kwargs)))
    assert function(*again, **again_by_name) == function(*args, **kwargs)


def test_an_input_that_does_not_fit_names_the_fix():
    parameters = Parameters(goldtrace.workflow(lambda db, text, loud=False: 1, ignore=["db"]))
    with pytest.raises(GoldtraceError, match=r"needs `db`.*small function"):
        parameters.from_input({"text": "a"})
    parameters = Parameters(lambda text, loud=False: 1)
    assert parameters.from_input("a") == ([], {"text": "a"})
    with pytest.raises(GoldtraceError, match="no parameter named txet"):
        parameters.from_input({"text": "a", "txet": "a"})


SOURCE = """
class Tools:
    def find(self, query, k=3):
        return [f"{query!r:>{k}} é" for _ in range(k)], '''a
b'''
"""


def hash_of(tmp_path, source):
    path = tmp_path / f"tools{len(list(tmp_path.iterdir()))}.py"
    path.write_text(source, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return source_hash(module.Tools.find)


def test_a_source_hash_follows_meaning_and_not_layout_or_python_version(tmp_path):
    reformatted = SOURCE.replace("query, k=3):", "\n query,  # why\n k = 3,\n):\n        'Finds.'")
    assert hash_of(tmp_path, SOURCE) == hash_of(tmp_path, reformatted) == "5d37f8e4b4e8c55a"
    assert hash_of(tmp_path, SOURCE.replace("k=3", "k=5")) != hash_of(tmp_path, SOURCE)
    assert source_hash(len) is None
