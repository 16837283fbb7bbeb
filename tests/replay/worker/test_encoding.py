import enum
import pickle
from datetime import UTC, datetime

import pytest

from goldtrace_replay.worker.encoding import decode, encode
from goldtrace_replay.worker.messages import Alive, Note
from goldtrace_schemas.span import Span


@pytest.mark.parametrize(
    "value",
    [
        {"$": "Alive", "of": []},
        {1: "a", (2, 3): {4}},
        [b"\xff", "\ud800\n", 10**30, float("inf"), None, True],
        datetime(2026, 1, 5, tzinfo=UTC),
        [Span("1", "2", attributes={"a": ("b",)}), Alive()],
    ],
)
def test_a_value_arrives_as_it_was_sent(value):
    assert repr(decode(encode(Note(value)))) == repr(Note(value))


def test_an_enum_of_the_app_arrives_as_its_value():
    tier = enum.StrEnum("Tier", ["gold"]).gold
    assert repr(decode(encode(Note({tier: tier}))).text) == "{'gold': 'gold'}"


@pytest.mark.parametrize(
    "line", [pickle.dumps(print), b'{"$": "eval", "of": ["1"]}', b'{"$": "Note"}', b"[" * 10**5]
)
def test_anything_else_is_refused(line):
    with pytest.raises(ValueError):
        decode(line)
