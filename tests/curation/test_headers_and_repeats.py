import pytest

from goldtrace_schemas.errors import GoldtraceError
from tests.curation.files import read

RESULTS = "model,id,query,ref\nold,0,7?,yes\nold,1,8?,no\nnew,0,7?,yes\nnew,1,8?,%s\n"
MAPPED = {"input": "query", "expected": "ref"}


@pytest.mark.parametrize("label", ["input_error", "input", "Input", "inputs", "__expected"])
@pytest.mark.parametrize("separator", ",;\t")
def test_a_row_of_data_is_never_taken_for_the_header(tmp_path, label, separator):
    text = f"ticket,label\nSlow,speed\nBad date,{label}\nNo login,auth\n".replace(",", separator)
    with pytest.raises(GoldtraceError, match=r"columns ticket, label\. .*--column"):
        read(tmp_path, "a.csv", text)
    assert len(read(tmp_path, "a.csv", text, {"input": "ticket"}).cases) == 3


@pytest.mark.parametrize("word", ["input", "input_error"])
def test_nor_is_one_in_a_single_column(tmp_path, word):
    with pytest.raises(GoldtraceError, match="columns ticket"):
        read(tmp_path, "a.csv", f"ticket\nSlow\n{word}\nNo login\n")


@pytest.mark.parametrize(
    "text",
    [
        "Cases\ninput\nHi\n",
        "Cases\nOf March\n\ninput\nHi\n",
        "Exported by,a script\ninput,expected\nHi,Ho\n",
        "Exported by,a script\ninput,team,owner\nHi,a,b\n",
    ],
)
def test_titles_are_still_skipped(tmp_path, text):
    assert [case.input for case in read(tmp_path, "a.csv", text).cases] == ["Hi"]


def test_identical_repeats_are_merged(tmp_path):
    found = read(tmp_path, "a.csv", RESULTS % "no", MAPPED)
    assert [(case.id, case.expected, case.metadata) for case in found.cases] == [
        ("0", "yes", {}),
        ("1", "no", {}),
    ]
    assert "Merged into an identical earlier case [line 4, line 5]." in found.notes


def test_repeats_that_disagree_are_refused(tmp_path):
    with pytest.raises(GoldtraceError, match=r"line 5: .* also on line 3, with another expected"):
        read(tmp_path, "a.csv", RESULTS % "yes", MAPPED)


def test_an_id_column_that_identifies_nothing_can_be_set_aside(tmp_path):
    text = "id,input\n1,Hi\n1,Ho\n"
    with pytest.raises(GoldtraceError, match=r"--column metadata\.id=id"):
        read(tmp_path, "a.csv", text)
    assert len(read(tmp_path, "a.csv", text, {"metadata.id": "id"}).cases) == 2


def test_an_unknown_key_may_be_the_answer(tmp_path):
    with pytest.raises(GoldtraceError, match="--column expected=answer"):
        read(tmp_path, "a.jsonl", [{"input": "7?", "answer": "yes"}])
