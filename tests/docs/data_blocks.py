"""Gives each block of data to the part of the product that reads or writes such data."""

import json
import os
from pathlib import Path
from unittest.mock import patch

from pydantic import TypeAdapter

from goldtrace_curation.formats import read_cases
from goldtrace_curation.source import load_dataset
from goldtrace_evaluators.checks.case_checks import CaseCheckSettings
from goldtrace_replay.gate.plan import make_plan
from goldtrace_replay.running.scoring import scorer_of
from goldtrace_replay.suite import load_suite
from goldtrace_replay.suite.suite_file import read_suite_file
from goldtrace_schemas.trace import Usage
from goldtrace_traces.pricing import cost_usd
from tests.support.cli import invoke
from tests.support.model_server import ModelServer, RawReply
from tests.support.server import wait_until


def suite(text):
    """Keys that the example leaves out come from the sample's suite."""
    path = Path("example.yaml")
    path.write_text(text, encoding="utf-8")
    given, usual = read_suite_file(path), read_suite_file(Path("plain.yaml"))
    missing = {key: usual[key] for key in {"dataset", "candidate", "evaluators"} - given.keys()}
    loaded = load_suite(path, missing)
    cases = load_dataset(loaded.dataset, loaded.base_dir, loaded.columns or None).cases
    make_plan(loaded, scorer_of(loaded).info, cases, "frozen")


def cases(text):
    path = Path("example.jsonl")
    path.write_text(text, encoding="utf-8")
    read = read_cases(path)
    assert (len(read.cases), read.notes) == (len(text.splitlines()), [])
    for case in read.cases:
        TypeAdapter(list[CaseCheckSettings]).validate_python(case.checks)


def prices(text, _):
    with patch.dict(os.environ, GOLDTRACE_PRICES=text):
        for model, price in json.loads(text).items():
            assert cost_usd(model, Usage(input_tokens=10**6)) == price["input"]


def webhook_call(text, webhook):
    project = os.environ["GOLDTRACE_PROJECT"]
    calls = wait_until(lambda: [call for call in webhook.requests if call["project"] == project])
    assert _types(json.loads(text)) == _types(calls[0])


def _types(fields):
    return {name: type(value) for name, value in fields.items()}


def candidate_request(text, _):
    """Replays the case that the request describes, and expects that very request."""
    shown = json.loads(text.partition("\n\n")[2])
    recorded = {"tool_calls": shown["tool_calls"]}
    case = {"id": shown["case_id"], "input": shown["input"], "expected": "ok", "recorded": recorded}
    Path("asked.jsonl").write_text(json.dumps(case))
    with ModelServer(lambda _: RawReply(200, {"output": "ok"})) as endpoint:
        keys = {
            "dataset": "asked.jsonl",
            "candidate": {"url": endpoint.base_url, "handles_own_tools": True},
            "evaluators": {"golden": {"type": "equals"}},
            "repeats": 1,
        }
        Path("asked.yaml").write_text(json.dumps(keys))
        invoke("replay", "--suite", "asked.yaml")
    assert endpoint.requests == [shown]


def demo_output(text, _):
    """tests/e2e/test_demo.py, which runs the demo anyway, looks for each of these lines."""


def explanation(text, _):
    """test_tutorial.py, which ends in that blocked run, looks for this."""


def picture(text, _):
    """A drawing, which nothing can run."""
