"""A run's file reads the same a piece at a time as it does whole."""

import io
import json

import pytest

from goldtrace_replay.runs import json_outline
from goldtrace_replay.runs.run_file import read_in_parts
from goldtrace_replay.runs.run_store import read_run
from goldtrace_schemas.run_parts import head_of, split
from tests.release.write_stored import RELEASES, STORED

VALUE = {
    "number": -12.5e-17,
    "long": [123456, 'é"]}\\🙂', {"long": [1]}, [], None, True, 1.5e300],
    "Grüße": {"a": [1, 2]},
    "empty": [],
    "no list": 1000,
}


@pytest.mark.parametrize("options", [{}, {"indent": 2, "ensure_ascii": False}])
def test_an_outline_is_the_same_wherever_the_chunks_end(monkeypatch, options):
    text = json.dumps(VALUE, **options).encode()
    for size in range(1, len(text) + 1):
        monkeypatch.setattr(json_outline, "CHUNK_BYTES", size)
        fields, lists = json_outline.outline(io.BytesIO(text), {"long", "empty", "no list"})
        assert list(lists) == ["long", "empty"]
        read = {key: [each.item(at) for at in range(len(each))] for key, each in lists.items()}
        assert fields | read == VALUE


def test_an_outline_refuses_what_is_not_one_whole_object():
    whole = json.dumps(VALUE).encode()
    wrong = [b"[]", b"{1: 2}", b'{"a" 1}', b'{"long": [1,]}', b'{"long": [1 2]}', whole + b"{}"]
    for text in [*wrong, *(whole[:size] for size in range(len(whole)))]:
        with pytest.raises(ValueError, match=r"expected .* at byte"):
            json_outline.outline(io.BytesIO(text), {"long"})


@pytest.mark.parametrize("release", RELEASES)
def test_the_run_of_each_release_gives_the_same_parts_as_when_it_is_read_whole(release):
    path = STORED / release / "run.json"
    run = read_run(path)
    with read_in_parts(path) as (head, parts):
        assert (head, list(parts)) == (head_of(run), list(split(run)))
