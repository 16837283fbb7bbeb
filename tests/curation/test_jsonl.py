import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goldtrace_curation.formats import read_cases, rows, write_cases
from goldtrace_curation.formats.jsonl import decode_cases
from goldtrace_curation.hashing import dataset_hash
from goldtrace_curation.source import load_dataset
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError, TooLargeError

CLEAN = (
    '{"id": "007", "input": {"z":"007", "n": 9007199254740993}, "expected": 18446744073709551617}\n'
    '{"input": "Xin chào\u2028你好", "tags": ["vi"], "critical": true}\n'
)


@pytest.fixture
def read(tmp_path):
    def read_text(text, columns=None):
        path = tmp_path / "cases.jsonl"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_cases(path, columns)

    return read_text


def test_values_are_kept_exactly(read):
    first, second = read(CLEAN).cases
    assert (first.id, first.input) == ("007", {"z": "007", "n": 2**53 + 1})
    assert first.expected == 2**64 + 1
    assert second.input == "Xin chào\u2028你好"


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "\n" + CLEAN.replace("\n", "\n \n"),
        CLEAN[:-1],
        CLEAN.replace('{"input', '{"format": 1, "input'),
    ],
    ids=["bom", "crlf", "blank lines", "no last newline", "with its format"],
)
def test_the_way_a_file_was_saved_changes_nothing(read, saved):
    assert read(saved) == read(CLEAN)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"input": "a",}', "not valid JSON"),
        (b'{"format": 3, "ask": "a", "new": 1}', "format 3.*Upgrade Goldtrace"),
        (b'{"input": "a", "expected": NaN}', "NaN is not a number.*null"),
        (b'{"input": 1e999}', "1e999 is not a number"),
        (b'{"input": "cut"\n{"input": 1}', "\\)"),
        (b'"just text"', "must be an object"),
        (b'{"question": "a"}', "--column input="),
        (b'{"input": "a", "expectd": 1}', "expectd: unknown key"),
        (b'{"id": "007", "input": "b"}', "also on line 1"),
        (b'{"input": "caf\xe9"}', "UTF-8"),
        (b'{"input": %s}' % (b"9" * 5000), "too many digits"),
        (b'{"input": %s}' % (b"[" * 100 + b"]" * 100), "limit of 100 levels"),
        (b'{"input": %s}' % (b"[" * 200_000), "limit of 100 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named(read, line, cause):
    with pytest.raises(GoldtraceError, match=f"line 4.*{cause}"):
        read(CLEAN.encode() + b"\n" + line)


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "big.jsonl").open("wb") as file:
        file.truncate(rows.MAX_FILE_BYTES + 1)
    with pytest.raises(TooLargeError, match="512 MiB"):
        read_cases(tmp_path / "big.jsonl")


def test_columns_are_mapped_and_the_rest_is_reported(read):
    mapped = read('{"id": 7, "q": "Hi", "a": "Yo", "by": "x"}', {"input": "q", "expected": "a"})
    assert mapped.cases == [Case(id="7", input="Hi", expected="Yo", metadata={"by": "x"})]
    assert "by" in mapped.notes[0]
    with pytest.raises(GoldtraceError, match="no column 'answer'"):
        read('{"q": "Hi"}', {"input": "q", "expected": "answer"})


texts = st.text() | st.sampled_from(["\u2028", "\x85", "\x00", "\ud83d", "\\\ud83d", "007"])
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(values, values)
def test_export_then_import_changes_nothing(given_input, expected):
    cases = [Case(input=given_input, expected=expected)]
    exported = write_cases(cases)
    assert len(exported.decode().splitlines()) == 1
    assert decode_cases(exported, "export") == cases
    assert write_cases(decode_cases(exported, "export")) == exported


def test_an_export_is_json_whatever_a_case_holds():
    exported = write_cases([Case(input=[float("nan"), float("-inf")])])
    assert decode_cases(exported, "export")[0].input == ["NaN", "-Infinity"]


def test_the_hash_follows_content_and_not_order(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(CLEAN.encode())
    lines = [json.dumps(json.loads(line), sort_keys=True) for line in CLEAN.split("\n")[1::-1]]
    (tmp_path / "b.jsonl").write_text("\n".join(lines))
    loaded = load_dataset("a.jsonl", tmp_path)
    assert loaded.hash == load_dataset("b.jsonl", tmp_path).hash
    loaded.cases[0].critical = True
    assert dataset_hash(loaded.cases) != loaded.hash


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(GoldtraceError, match=r"golden/leads\.jsonl: No such file"):
        load_dataset("golden/leads.jsonl", tmp_path)
