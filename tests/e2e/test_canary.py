"""Real servers, and apps in processes of their own that route by `Rollout`."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.cli import invoke, invoke_json
from tests.support.server import Server, wait_until

EXAMPLE = Path(__file__).parents[2] / "examples/lead_qualification"

# For each number on its input, makes that many requests and prints how they were answered.
DRIVER = """
import collections, json, sys
from concurrent.futures import ThreadPoolExecutor

goldtrace.init()
rollout = goldtrace.Rollout("lead", baseline=baseline, candidate=candidate)

def request(number):
    try:
        return rollout(f"A quote for {number} seats, please").get("arm", "baseline")
    except RuntimeError:
        return "failed"

with ThreadPoolExecutor(THREADS) as pool:
    for line in sys.stdin:
        answers = collections.Counter(pool.map(request, range(int(line))))
        goldtrace.flush(2)
        print(json.dumps(answers), flush=True)
"""
EXAMPLE_APP = """
import os, random, goldtrace, stand_in_model
from app import handle, qualify as baseline

THREADS = 8
stand_in_model.SECONDS_PER_TOKEN = 0

@goldtrace.workflow(name="lead", version="v2")
def candidate(message):
    if random.random() < float(os.environ["FAILS"]):
        raise RuntimeError("the model is overloaded")
    return handle(message, "v1.txt") | {"arm": "candidate"}
"""
# Reaching 100% takes some 20,000 requests, which only a workflow without a model makes quickly.
INSTANT_APP = """
import goldtrace

THREADS = 1
baseline = goldtrace.workflow(lambda message: {}, name="lead", version="v1")
candidate = goldtrace.workflow(lambda message: {"arm": "candidate"}, name="lead", version="v2")
"""


@pytest.fixture
def server(home):
    with Server(home) as running:
        yield running


@contextmanager
def app(folder, source, server, fails=0):
    shutil.copytree(EXAMPLE, folder / "app", dirs_exist_ok=True)
    with subprocess.Popen(
        [sys.executable, "-c", source + DRIVER],
        cwd=folder / "app",
        env=os.environ | {"GOLDTRACE_URL": server.url, "FAILS": str(fails)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def send(count):
            print(count, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        try:
            yield send
        finally:
            process.kill()


def test_a_candidate_that_fails_30_percent_is_rolled_back_and_gets_no_more(tmp_path, server):
    with app(tmp_path, EXAMPLE_APP, server, fails=0.3) as send:
        assert send(40) == {"baseline": 40}
        invoke_json("canary", "start", "lead", "--force")

        def ended():
            send(100)
            return server.api.get("/canaries/lead")["state"] != "running"

        wait_until(ended, "the canary to end", timeout=240)
        status = invoke_json("canary", "status", "lead")
        assert (status["state"], status["share"]) == ("rolled_back", 0)
        assert "worse on errors" in invoke("canary", "status", "lead").stdout
        wait_until(lambda: send(150) == {"baseline": 150}, "the app to hear of it")
        assert send(150) == {"baseline": 150}


def test_stopping_the_collector_in_a_canary_fails_no_request(tmp_path, server):
    with app(tmp_path, EXAMPLE_APP, server) as send:
        invoke_json("canary", "start", "lead", "--force")
        wait_until(lambda: "candidate" in send(40), "the canary to begin")
        server.kill()
        answers = send(100)
        assert answers["baseline"] + answers.get("candidate", 0) == 100
        assert server.start().api.get("/canaries/lead")["state"] == "running"


@pytest.mark.long
def test_an_equal_candidate_reaches_100_percent_and_stays_there_with_no_collector(tmp_path, server):
    with app(tmp_path, INSTANT_APP, server) as send:
        invoke_json("canary", "start", "lead", "--force")
        wait_until(lambda: send(500) == {"candidate": 500}, "the promotion", timeout=240)
        status = invoke_json("canary", "status", "lead")
        assert [each["share"] for each in status["transitions"]] == [0.05, 0.25, 0.5, 1]
    server.kill()
    with app(tmp_path, INSTANT_APP, server) as send:
        assert send(50) == {"candidate": 50}
