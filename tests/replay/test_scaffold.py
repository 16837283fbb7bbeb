import json
import re

import pytest

from goldtrace_replay import run_suite
from goldtrace_replay.progress import Progress
from goldtrace_replay.running.freeze import freeze
from goldtrace_replay.scaffold import write_project
from goldtrace_replay.scaffold.proposal import propose
from goldtrace_replay.suite import load_suite
from goldtrace_schemas.case import Case

APP = """
import goldtrace

@goldtrace.retriever
def search(question): ...

def answer(question):
    return f"It takes {search(question)[0]} days."

def guess(question):
    return "It takes 99 days."
"""


def approved(days, looked_up):
    answer = f"It takes {days} days."
    recorded = {"output": answer, "retrievals": [{"name": "search", "result": [looked_up]}]}
    return {"input": "How long?" + "?" * days, "expected": answer, "recorded": recorded}


def test_the_suite_for_answers_from_retrieved_text_blocks_invented_numbers(tmp_path):
    (tmp_path / "app.py").write_text(APP)
    cases = tmp_path / "cases.jsonl"
    cases.write_text("\n".join(json.dumps(approved(days, days)) for days in range(12)))
    progress, said = Progress(), []
    progress.say = said.append
    write_project(tmp_path, "app:answer", str(cases), progress)
    assert "Switch on the judge `correct`" in said[0]

    suite = tmp_path / "goldtrace.yaml"
    freeze(load_suite(suite))
    with pytest.raises(AssertionError, match="BLOCK grounded"):
        run_suite(suite, candidate="app:guess")

    suite.write_text(re.sub("# (correct:|tools:)", r"\1", suite.read_text()))
    assert load_suite(suite).evaluators["correct"].criterion == "correctness"
    assert load_suite(suite).tools["search"].policy == "live"


def test_grounding_is_not_proposed_where_the_answers_have_another_source():
    assert not propose([Case(**approved(days, "elsewhere")) for days in range(12)]).is_grounded
