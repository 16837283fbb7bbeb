import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goldtrace_curation.formats import write_cases
from goldtrace_curation.hashing import dataset_hash
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from tests.curation.files import read
from tests.curation.test_jsonl import texts, values

HEADER = ["id", "input", "expected", "expected_behavior", "tags", "critical"]
ROWS = [
    ["007", "Hi; there, you\nagain", '{"n": 9007199254740993}', "", "a, b", "yes"],
    ["2", "[URGENT] Xin chào", "007", "Greets", "", ""],
]
CASES = [
    Case(
        id="007",
        input="Hi; there, you\nagain",
        expected={"n": 2**53 + 1},
        tags=["a", "b"],
        critical=True,
    ),
    Case(id="2", input="[URGENT] Xin chào", expected="007", expected_behavior="Greets"),
]


def table(rows, **dialect):
    output = io.StringIO()
    csv.writer(output, lineterminator="\n", **dialect).writerows(rows)
    return output.getvalue()


CLEAN = table([HEADER, *ROWS])
SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "semicolons": table([HEADER, *ROWS], delimiter=";"),
    "tabs": table([HEADER, *ROWS], delimiter="\t"),
    "sep line": "sep=;\n" + table([HEADER, *ROWS], delimiter=";"),
    "all quoted": table([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "header case": table([[name.replace("_", " ").title() for name in HEADER], *ROWS]),
    "blank rows": table([[], HEADER, ROWS[0], [""] * 6, [], ROWS[1], []]),
    "title": table([["Golden cases, March"], [], HEADER, *ROWS], delimiter=";"),
    "title that names a field": table([["Input"], HEADER, *ROWS]),
    "empty columns": table([["", *row, ""] for row in [HEADER, *ROWS]]),
    "repeated header": table([HEADER, ROWS[0], HEADER, ROWS[1]]),
}


@pytest.mark.parametrize("way", SAVED)
def test_the_way_a_table_was_saved_changes_nothing(tmp_path, way):
    assert read(tmp_path, "cases.csv", SAVED[way]).cases == CASES


def test_a_skipped_title_is_reported(tmp_path):
    assert "title above the header [line 1]" in read(tmp_path, "a.csv", SAVED["title"]).notes[0]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"3,a,b,c,d,no,more", "7 cells, but the header on line 1 has 6"),
        (b"Total: 2", "one cell"),
        (b'3,"never closed', "quote is not closed"),
        (b'3,"{""a"": 1,}"', "input cell is not valid JSON.*input:text"),
        (b"3,,answer", "no input"),
        (b"3,a,,,,maybe", "critical"),
        (b"007,other", "also on line 2"),
        (b"3,caf\xe9", "CSV UTF-8"),
        (b"3," + b"[" * 200_000, "limit of 100 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_row_is_named_by_its_line(tmp_path, row, cause):
    with pytest.raises(GoldtraceError, match=f"line 5: .*{cause}"):
        read(tmp_path, "cases.csv", CLEAN.encode() + row)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", CLEAN.encode("utf-16"), "Save the file as UTF-8"),
        ("a.xlsx", b"PK", "cannot be read as a workbook"),
        ("a.csv", "question;answer\nHi;Yo", "question, answer.*--column input="),
        ("a.csv", "input,input\na,b", "two columns are named 'input'"),
        ("a.csv", "input,Input\na,b", "two keys or columns give input"),
        ("a.csv", "input,expectd\na,b", "meant to be expected"),
    ],
    ids=lambda value: "",
)
def test_an_unreadable_table_is_explained(tmp_path, name, content, cause):
    with pytest.raises(GoldtraceError, match=cause):
        read(tmp_path, name, content)


def test_several_columns_form_an_object(tmp_path):
    columns = {"input.text": "question", "input.locale": "Lang", "expected.label": "Team"}
    mapped = read(tmp_path, "a.tsv", "Leads\nQuestion\tLang\tTeam\tBy\nHi\t\tsales\tx\n", columns)
    (case,) = mapped.cases
    assert (case.input, case.expected) == ({"text": "Hi", "locale": ""}, {"label": "sales"})
    assert case.metadata == {"By": "x"}
    assert "no evaluator checks: By" in mapped.notes[-1]
    named = read(tmp_path, "b.csv", "input.text,input.age:json\nHi,7\n")
    assert named.cases[0].input == {"text": "Hi", "age": 7}
    with pytest.raises(GoldtraceError, match=r"no column 'Q'.*It has: Question"):
        read(tmp_path, "c.csv", "Question\nHi", {"input": "Q"})


def test_numbers_are_text_until_the_header_says_otherwise(tmp_path):
    guessed = read(tmp_path, "a.csv", "input,expected\n2+2,4\n")
    assert guessed.cases[0].expected == "4"
    assert "expected:json" in guessed.notes[0]
    told = read(tmp_path, "a.csv", "input:text,expected:json\n[1],4\n")
    assert (told.cases[0].input, told.cases[0].expected, told.notes) == ("[1]", 4, [])


def test_a_long_cell_is_read(tmp_path):
    assert len(read(tmp_path, "a.csv", "input\n" + "x" * 500_000).cases[0].input) == 500_000


def test_no_exported_cell_starts_a_formula(tmp_path):
    risky = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "＝1", "'=1", "''-1"]
    cases = [Case(id=text, input=text, expected=-1, expected_behavior=text) for text in risky]
    exported = write_cases(cases, "csv")
    cells = [cell for row in csv.reader(io.StringIO(exported.decode())) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@＝"))]
    assert read(tmp_path, "a.csv", exported).cases == cases


cells = texts | st.sampled_from(["", " ", "=1", "'=1", "'", "[1]", '{"a', "4", "a\r\nb", "input"])
any_case = st.builds(
    Case,
    id=cells.filter(lambda text: "\ud83d" not in text),
    input=cells | values,
    expected=cells | values,
    expected_behavior=st.none() | st.text(),
    tags=st.lists(st.text(), max_size=2),
    critical=st.booleans(),
    metadata=st.dictionaries(st.text(), values, max_size=2),
)


@given(cases=st.lists(any_case, max_size=4, unique_by=lambda case: case.id))
def test_export_then_import_changes_nothing(tmp_path_factory, cases):
    again = read(tmp_path_factory.getbasetemp(), "export.csv", write_cases(cases, "csv"))
    assert dataset_hash(again.cases) == dataset_hash(cases)
    assert again.notes == []


def test_a_case_that_spells_the_header_survives_export(tmp_path):
    cases = [Case(id="id", input="input")]
    assert read(tmp_path, "a.csv", write_cases(cases, "csv")).cases == cases
