"""A stored case, run or frozen baseline holds each message once, and reads back the same."""

import json

import pytest

from goldtrace_curation.formats.jsonl import decode_cases, encode_case
from goldtrace_curation.hashing import case_fields, case_hash
from goldtrace_replay.baselines.frozen import FrozenBaseline, read_frozen, write_frozen
from goldtrace_replay.runs import run_store
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.run import VersionInfo
from goldtrace_schemas.sharing import MOST_USES
from goldtrace_traces.reading import read_trace
from tests.support.agent_load import agent_spans, invented_conversation
from tests.support.runs import make_run

POLICY = invented_conversation(0)[0]["content"][:60]


def agent_case(seed=0, steps=13):
    trace = read_trace(agent_spans(invented_conversation(seed, steps), seed))
    return Case(input=trace.input, recorded=trace.recording())


def test_a_case_holds_each_message_once_and_keeps_its_hash():
    case = agent_case()
    stored, spelt_out = encode_case(case), json.dumps(case_fields(case)).encode()
    assert stored.count(POLICY.encode()) == 1
    assert len(stored) < 25_000 < 100_000 < len(spelt_out)
    for line in (stored, spelt_out):
        [read] = decode_cases(line, "cases.jsonl")
        assert (read, case_hash(read)) == (case, case_hash(case))
        assert Case.model_validate_json(line) == case


def test_only_a_case_that_the_first_release_could_misread_has_a_format():
    assert "format" not in json.loads(encode_case(Case(input=1, expected=2, tags=["a"])))
    for case in (Case(input=1, expected_actions=[]), agent_case(steps=1)):
        assert json.loads(encode_case(case))["format"] == 2


def test_a_users_own_keys_are_left_alone():
    chat = {"llm_calls": [{"messages": [0, 0]}], "shared": ["x"]}
    case = agent_case().model_copy(update={"input": chat, "metadata": chat})
    assert decode_cases(encode_case(case), "cases.jsonl") == [case]
    [read] = decode_cases(b'{"input": 1, "shared": [true]}', "cases.jsonl")
    assert read.input == 1


@pytest.mark.parametrize(
    ("messages", "problem"),
    [
        ([1], "names none of the 1 entries"),
        ([-1], "names none"),
        ([[0, 10**12]], "names none"),
        ([[0]], "names none"),
        ([0] * (MOST_USES + 1), "repeated too often"),
    ],
)
def test_a_reference_to_nothing_or_to_too_much_is_refused(messages, problem):
    recorded = {"llm_calls": [{"messages": messages}]}
    line = {"format": 2, "input": 1, "recorded": recorded, "shared": [{"role": "user"}]}
    with pytest.raises(GoldtraceError, match=f"line 1.*{problem}"):
        decode_cases(json.dumps(line).encode(), "cases.jsonl")


def test_what_is_written_stays_within_the_limits_of_reading(monkeypatch):
    call = {"messages": [{"role": "user", "content": "again" * 20}]}
    case = Case(input=1, recorded={"llm_calls": [call] * (2 * MOST_USES + 1)})
    assert encode_case(case).count(b"again" * 20) == 3
    assert decode_cases(encode_case(case), "cases.jsonl") == [case]
    monkeypatch.setattr(Case, "most_repeated_bytes", 1000)
    assert decode_cases(encode_case(case), "cases.jsonl") == [case]


def test_a_run_holds_a_message_once_for_its_cases_and_attempts(home, tmp_path):
    run, case = make_run(tmp_path, ["fine"]), agent_case()
    run.dataset_cases = [case, agent_case(1)]
    run.draws[0].recording = case.recorded
    path = run_store.save_run(run)
    assert path.read_text().count(POLICY) == 1
    assert run_store.read_run(path) == run


def test_a_frozen_baseline_holds_a_message_once_and_redacts_it(tmp_path, monkeypatch):
    recordings = {"a": agent_case().recorded, "b": agent_case(1).recorded}
    fields = {"candidate": VersionInfo(reference="app"), "dataset": "d", "evaluators": {}}
    baseline = FrozenBaseline(cases={}, recordings=recordings, **fields)
    write_frozen(path := tmp_path / "baseline.json", baseline)
    assert path.read_text().count(POLICY) == 1
    assert read_frozen(path) == baseline
    monkeypatch.setenv("APP_TOKEN", POLICY)
    write_frozen(path, baseline)
    assert POLICY not in path.read_text()
