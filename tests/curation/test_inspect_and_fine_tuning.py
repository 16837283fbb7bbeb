import pytest

from goldtrace_schemas.errors import GoldtraceError
from tests.curation.files import read

SYSTEM, USER = {"role": "system", "content": "Be brief."}, {"role": "user", "content": "2+2?"}
REPLY = {"role": "assistant", "content": "4"}


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.jsonl", [{"input": "7?", "target": "yes"}]), ("a.csv", "Input,Target\n7?,yes\n")],
)
def test_inspects_target_is_the_expected_answer(tmp_path, name, content):
    (case,) = read(tmp_path, name, content).cases
    assert (case.input, case.expected, case.metadata) == ("7?", "yes", {})


def test_a_sample_keeps_its_choices_and_says_what_is_lost(tmp_path):
    sample = {"id": 3, "input": "Prime?", "choices": ["7", "8", "2"], "target": ["A", "C"]}
    (case,) = read(tmp_path, "a.jsonl", [sample | {"files": {"a.txt": "x"}}]).cases
    assert case.input == {"question": "Prime?", "choices": ["7", "8", "2"]}
    assert (case.id, case.expected, case.expected_any) == ("3", "A", ["C"])
    assert case.checks == [{"type": "unsupported", "what": "Inspect's files"}]


def test_a_target_beside_an_expected_answer_is_something_else(tmp_path):
    (case,) = read(tmp_path, "a.csv", "input,target,expected\nHello,fr,Bonjour\n").cases
    assert (case.expected, case.metadata) == ("Bonjour", {"target": "fr"})


def parts(text):
    return [{"text": text}]


@pytest.mark.parametrize(
    "example",
    [
        {"messages": [SYSTEM, USER, REPLY | {"weight": 1}], "tools": []},
        {"system": parts("Be brief."), "messages": [USER, REPLY | {"content": parts("4")}]},
        {
            "systemInstruction": {"parts": parts("Be brief.")},
            "contents": [
                {"role": "user", "parts": parts("2+2?")},
                {"role": "model", "parts": parts("4")},
            ],
        },
        {
            "conversations": [
                {"from": "system", "value": "Be brief."},
                {"from": "human", "value": "2+2?"},
                {"from": "gpt", "value": "4"},
            ]
        },
        {
            "input": {"messages": [SYSTEM, USER]},
            "preferred_output": [REPLY],
            "non_preferred_output": [REPLY | {"content": "5"}],
        },
        {"prompt": [SYSTEM, USER], "chosen": [REPLY], "rejected": [REPLY | {"content": "5"}]},
    ],
)
def test_each_chat_format_expects_the_last_reply(tmp_path, example):
    (case,) = read(tmp_path, "a.jsonl", [example]).cases
    assert (case.input, case.expected) == ([SYSTEM, USER], "4")


@pytest.mark.parametrize(
    "example",
    [
        {"prompt": "Add.\n\n2+2", "completion": "4"},
        {"instruction": "Add.", "input": "2+2", "output": "4"},
    ],
)
def test_each_text_format_expects_its_answer(tmp_path, example):
    (case,) = read(tmp_path, "a.jsonl", [example]).cases
    assert (case.input, case.expected) == ("Add.\n\n2+2", "4")


@pytest.mark.parametrize("odd", [{"messages": "Hi"}, {"text": "Hi"}])
def test_an_example_of_another_shape_is_named(tmp_path, odd):
    with pytest.raises(GoldtraceError, match="line 2: this is not a fine-tuning example"):
        read(tmp_path, "a.jsonl", [{"messages": [USER, REPLY]}, odd])
