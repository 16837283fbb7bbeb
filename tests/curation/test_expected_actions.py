import json

import pytest

from goldtrace_curation.formats import write_cases
from goldtrace_schemas.case import Action, Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.sign_off import case_fingerprint
from tests.curation.files import read

REFUND = Action(name="refund", arguments={"amount": 41.5})


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_no_list_an_empty_list_and_calls_all_survive_an_export(tmp_path, suffix):
    lists = [None, [], [REFUND, Action(name="email")]]
    cases = [Case(input=f"q{n}", expected_actions=each) for n, each in enumerate(lists)]
    assert read(tmp_path, f"cases.{suffix}", write_cases(cases, suffix)).cases == cases
    assert len({case_fingerprint(Case(input=1, expected_actions=each)) for each in lists}) == 3


@pytest.mark.parametrize(
    "call",
    [
        {"name": "refund", "arguments": {"amount": 41.5}},
        {"tool": "refund", "args": {"amount": 41.5}},
        {"type": "tool_use", "id": "t1", "name": "refund", "input": {"amount": 41.5}},
        {"type": "function", "function": {"name": "refund", "arguments": {"amount": 41.5}}},
    ],
)
@pytest.mark.parametrize("suffix", ["json", "yaml"])
def test_a_call_may_be_pasted_in_any_vendors_shape(tmp_path, call, suffix):
    content = json.dumps([{"input": "q", "expected_actions": [call]}])
    assert read(tmp_path, f"cases.{suffix}", content).cases[0].expected_actions == [REFUND]


@pytest.mark.parametrize(
    ("cell", "actions"),
    [
        ("", None),
        ("None", []),
        ("[]", []),
        ("refund, email", [Action(name="refund"), Action(name="email")]),
        ('{""name"": ""refund"", ""arguments"": {""amount"": 41.5}}', [REFUND]),
    ],
)
def test_a_cell_as_people_type_it(tmp_path, cell, actions):
    [case] = read(tmp_path, "cases.csv", f'Input;Expected Actions\nq;"{cell}"\n').cases
    assert case.expected_actions == actions


@pytest.mark.parametrize("cell", ["refund the order", '[{""name"": ""refund"", ""amount"": 1}]'])
def test_a_cell_that_is_no_call_is_refused_with_its_place(tmp_path, cell):
    with pytest.raises(GoldtraceError, match=r"line 2.*expected_actions"):
        read(tmp_path, "cases.csv", f'input,expected_actions\nq,"{cell}"\n')
