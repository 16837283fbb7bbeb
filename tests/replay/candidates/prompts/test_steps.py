"""`call: every`, on conversations that other instrumentation recorded, against a stand-in."""

import json

import pytest

from goldtrace_replay.progress import Progress
from goldtrace_replay.running.rescore import rescore
from goldtrace_replay.suite import load_suite
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_traces.reading import read_trace
from tests.replay.candidates.prompts.test_verdicts import project_of
from tests.replay.project import rule
from tests.support.agent_load import agent_spans, invented_conversation
from tests.support.providers import Call, Says

EVERY = {"prompt": "new.txt", "call": "every"}


@pytest.fixture
def cases(provider):
    """The stand-in takes each recorded step, but that the words of a new prompt can spoil it."""
    made, replies = [], {}
    for seed in range(12):
        trace = read_trace(agent_spans(invented_conversation(seed, steps=3), seed))
        made.append(Case(input=trace.input, expected=trace.output, recorded=trace.recording()))
        replies |= {(trace.input, len(c.messages) - 1): c.output[0] for c in trace.llm_calls}

    def script(asked):
        reply = replies[asked.turns[0][1], len(asked.turns)]
        calls = [Call(each.name, each.arguments) for each in reply.tool_calls]
        if asked.system == "wrong":
            calls = [Call(each.name, {"booking": "000000"}) for each in calls]
        if asked.system == "lazy":
            calls = []
        return Says("" if calls else "In other words.", calls)

    provider.script = script
    return made


def test_the_same_decisions_in_other_words_pass(tmp_path, provider, cases):
    project = project_of(tmp_path, cases, EVERY, evaluators={}, gate={"next_step": {"min": "90%"}})
    run = project.replay()
    assert (run.verdict, run.baseline_kind) == ("pass", "live")
    assert [case.id for case in run.dataset_cases][:4] == ["c0#1", "c0#2", "c0#3", "c1#1"]
    assert sum(asked.system == "Answer briefly." for asked in provider.asked) == 36
    assert len(provider.asked) == 72
    assert rescore(run, load_suite(project.suite), Progress()).after.verdict == "pass"


@pytest.mark.long
@pytest.mark.parametrize(
    ("prompt", "reason"),
    [
        ("wrong", 'booking "000000", approved'),
        ("lazy", "answered instead"),
    ],
)
def test_other_decisions_block(tmp_path, cases, prompt, reason):
    project = project_of(tmp_path, cases, EVERY, evaluators={})
    project.write("new.txt", prompt)
    run = project.replay()
    assert rule(run, "next_step").verdict == "block"
    assert reason in json.dumps([case.model_dump() for case in run.cases]).replace('\\"', '"')


def test_the_suites_evaluators_score_the_last_step_and_give_their_rules(tmp_path, cases):
    evaluators = {
        "golden": {"type": "equals"},
        "calls": {"type": "actions", "arguments": {"get_booking": {"booking": "ignore"}}},
    }
    project = project_of(
        tmp_path, [*cases[:2], Case(input="by hand")], EVERY, evaluators=evaluators
    )
    project.write("new.txt", "wrong")
    run = project.replay()
    scores = {each.case_id: each.scores for each in run.draws if each.arm == "candidate"}
    statuses = [scores[f"c0#{step}"]["golden"].status for step in (1, 2, 3)]
    assert statuses == ["skipped", "skipped", "fail"]
    assert {each["calls"].status for each in scores.values()} == {"pass"}
    assert "left out 1 case" in rule(run, "expectations").explanation


def test_code_cannot_be_the_baseline(tmp_path, cases):
    with pytest.raises(GoldtraceError, match="no code runs"):
        project_of(tmp_path, cases, EVERY, baseline="app:run").replay()
