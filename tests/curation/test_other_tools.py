"""The files here are written for these tests, after each tool's documented layout."""

import json

import pytest

from goldtrace_curation.formats import read_cases
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.trace import Trace
from tests.curation.files import read, write
from tests.evaluators.scoring import scorer_of

CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "2+2?"}]
SCORER = scorer_of({"own": {"type": "case_checks"}})


def status(case, output, **facts):
    trace = Trace(**{"input": case.input, "output": output, **facts})
    return SCORER.score(case, trace)["own"].status


def registry(folder, kind, samples, **arguments):
    write(folder, "registry/data/sums/samples.jsonl", samples)
    arguments["samples_jsonl"] = "sums/samples.jsonl"
    entries = (
        "sums: {id: sums.dev.v0, metrics: [accuracy]}\n"
        f"sums.dev.v0:\n  class: evals.elsuite.{kind}\n  args: {json.dumps(arguments)}\n"
    )
    return read(folder, "registry/evals/sums.yaml", entries)


@pytest.mark.parametrize(
    ("kind", "arguments", "ideal", "passes", "fails"),
    [
        ("basic.match:Match", {}, ["4", "four"], ["42", "four!"], [" 4", "Four", "is 4"]),
        ("basic.includes:Includes", {}, "Paris", ["In Paris."], ["paris"]),
        ("basic.includes:Includes", {"ignore_case": True}, "Paris", ["in paris"], ["Rome"]),
        ("basic.fuzzy_match:FuzzyMatch", {}, "The Red Sea", ["red", "a red sea!"], ["", "blue"]),
        (
            "basic.json_match:JsonMatch",
            {},
            '{"a": 1, "b": [1, 2]}',
            ['{"b": [1, 2], "a": true}'],
            ['{"a": 1, "b": [2, 1]}', '{"a": 1, "b": [1, 2], "c": 3}', '```{"a":1,"b":[1,2]}```'],
        ),
        ("basic.json_match:JsonMatch", {}, ['{"a": null}', "[]"], ["[]"], ['{"a": null}']),
        ("basic.json_validator:JsonValidator", {}, None, ["[1]"], ["one"]),
    ],
)
def test_an_evals_class_keeps_its_meaning(tmp_path, kind, arguments, ideal, passes, fails):
    (case,) = registry(tmp_path, kind, [{"input": CHAT, "ideal": ideal}], **arguments).cases
    assert case.input == CHAT
    assert {status(case, output) for output in passes} == {"pass"}
    assert {status(case, output) for output in fails} == {"fail"}


def test_few_shot_messages_go_before_the_last_one(tmp_path):
    shots = [{"sample": [{"role": "user", "content": text}]} for text in "ab"]
    write(tmp_path, "registry/data/shots.jsonl", shots)
    arguments = {"num_few_shot": 1, "few_shot_jsonl": "shots.jsonl", "max_tokens": 5}
    found = registry(tmp_path, "basic.match:Match", [{"input": CHAT, "ideal": "4"}], **arguments)
    assert found.cases[0].input == [CHAT[0], *shots[0]["sample"], CHAT[1]]
    assert "max_tokens" in found.notes[0]


def test_a_model_graded_eval_becomes_a_rubric_or_is_listed(tmp_path):
    kind, samples = "modelgraded.classify:ModelBasedClassify", [{"input": "2+2?", "ideal": "four"}]
    (fact,) = registry(tmp_path, kind, samples, modelgraded_spec="fact").cases
    assert fact.checks[0]["rubric"].endswith("four")
    humor = registry(tmp_path, kind, samples, modelgraded_spec="humor_likert")
    assert "humor_likert [line 1]" in humor.notes[0]
    assert status(humor.cases[0], "four") == "unscored"


def test_one_eval_of_several_is_named_after_a_hash_sign(tmp_path):
    write(tmp_path, "s.jsonl", [{"input": "a", "ideal": "b"}])
    entry = "{class: 'evals.elsuite.basic.%s', args: {samples_jsonl: s.jsonl}}"
    entries = f"a.v0: {entry % 'match:Match'}\nb.v0: {entry % 'includes:Includes'}\n"
    path = write(tmp_path, "e.yaml", entries + "b: {id: c}\nc: b.v0\nloop: loop\n")
    assert read_cases(tmp_path / "e.yaml#b").cases[0].checks[0]["match"] == "contains"
    with pytest.raises(GoldtraceError, match=r"several evals.*e\.yaml#a\.v0"):
        read_cases(path)
    with pytest.raises(GoldtraceError, match="no eval 'loop'"):
        read_cases(tmp_path / "e.yaml#loop")


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        ("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
        ([{"input": "a", "ideal": "b"}, {"input": "c"}], r"samples\.jsonl, line 2: .*`ideal`"),
    ],
)
def test_unusable_samples_are_explained(tmp_path, samples, cause):
    with pytest.raises(GoldtraceError, match=cause):
        registry(tmp_path, "basic.match:Match", samples)


def test_samples_alone_keep_every_ideal_and_may_share_an_input(tmp_path):
    found = read(tmp_path, "s.jsonl", [{"input": CHAT, "ideal": ["4", "four"]}] * 2)
    first, second = found.cases
    assert (first.expected, first.expected_any, second.id) == ("4", ["four"], f"{first.id}-2")
    assert "do not say how they are graded" in found.notes[0]


EXAMPLE = {"inputs": {"question": "Hi"}, "outputs": {"answer": "Yo"}}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", [EXAMPLE | {"id": "e1", "created_at": "2026-01-02", "metadata": None}]),
        ("a.json", json.dumps([EXAMPLE])),
        ("a.json", json.dumps({"version": 1, "dataset": {"name": "d"}, "examples": [EXAMPLE]})),
        ("a.csv", "input_question,output_answer\nHi,Yo\n"),
        ("a.csv", "Export\nInput_question;Output_answer\r\nHi;Yo\r\n"),
    ],
    ids=lambda value: "",
)
def test_langsmith_examples(tmp_path, name, content):
    (case,) = read(tmp_path, name, content).cases
    assert (case.input, case.expected, case.metadata) == (*EXAMPLE.values(), {})


def test_langsmith_keys_can_be_mapped_and_splits_are_tags(tmp_path):
    columns = {"input": "inputs.question", "expected": "outputs.answer"}
    found = read(tmp_path, "a.jsonl", [EXAMPLE | {"split": "test"}], columns)
    (case,) = found.cases
    assert (case.input, case.expected, case.tags, found.notes) == ("Hi", "Yo", ["test"], [])


def test_only_whole_langsmith_runs_become_cases(tmp_path):
    run = EXAMPLE | {"run_id": "r1", "run_type": "chain", "start_time": "2026-01-02"}
    found = read(tmp_path, "a.jsonl", [run, run | {"run_id": "r2", "parent_run_id": "r1"}])
    assert [case.id for case in found.cases] == ["r1"]
    assert "child run or a failed one [line 2]" in found.notes[-1]


def test_a_fine_tuning_file_expects_the_last_reply(tmp_path):
    row = {"messages": [*CHAT, {"role": "assistant", "content": "4"}]}
    (case,) = read(tmp_path, "a.jsonl", [row]).cases
    assert (case.input, case.expected) == (CHAT, "4")


ITEM = {"id": "i1", "status": "ACTIVE", "datasetId": "d", "input": {"q": 1}, "expectedOutput": "Yo"}
ITEMS = [ITEM | {"metadata": None}, ITEM | {"id": "i2", "status": "ARCHIVED"}]
ITEMS_CSV = 'id,status,datasetId,input,expectedOutput\ni1,ACTIVE,d,%s,Yo\ni2,ARCHIVED,d,x,""\n'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", ITEMS),
        ("a.json", json.dumps({"data": ITEMS, "meta": {"totalItems": 2}})),
        ("a.csv", ITEMS_CSV % '"{""q"":1}"'),
        ("a.csv", ITEMS_CSV % r'"""{\""q\"":1}"""'),
    ],
    ids=lambda value: "",
)
def test_archived_langfuse_items_are_listed_and_left_out(tmp_path, name, content):
    found = read(tmp_path, name, content)
    (case,) = found.cases
    assert (case.id, case.input, case.expected, case.metadata) == ("i1", {"q": 1}, "Yo", {})
    assert "archived in Langfuse" in found.notes[-1]


def test_langfuse_media_and_missing_pages_are_listed(tmp_path):
    item = ITEM | {"input": "@@@langfuseMedia:type=image/png|id=1@@@"}
    found = read(tmp_path, "a.json", json.dumps({"data": [item], "meta": {"totalItems": 80}}))
    assert "1 of 80 items" in found.notes[0]
    assert "Langfuse media" in found.notes[-1]
    assert status(found.cases[0], "Yo") == "unscored"
