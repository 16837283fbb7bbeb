"""A run too large for one request goes in parts, and is read and erased a part at a time."""

import json
import tracemalloc

import pytest

from goldtrace.client.runs import Runs
from goldtrace_collector.keys.callers import DEFAULT_PROJECT, Caller
from goldtrace_collector.runs.stored_runs import RunService, adopt_local_runs
from goldtrace_replay.runs import json_outline
from goldtrace_replay.runs.erasure import with_erased
from goldtrace_replay.runs.run_store import run_path, run_to_json, save_run
from goldtrace_schemas import run_parts
from goldtrace_schemas.errors import ConflictError
from goldtrace_schemas.run import Run
from goldtrace_schemas.trace import LlmCall, Message
from tests.support.runs import make_run
from tests.support.server import local
from tests.support.spans import trace_id, trace_spans


@pytest.fixture
def run(home, tmp_path, monkeypatch):
    made = make_run(tmp_path / "app", [f"secret{number} " * 300 for number in range(6)])
    for number, case in enumerate(made.dataset_cases):
        case.recorded.trace_id = trace_id(number)
    monkeypatch.setattr(run_parts, "PART_BYTES", 15_000)
    return made


@pytest.fixture
def collector(tmp_path, run):
    with local(tmp_path / "server") as opened:
        yield opened


def service(collector):
    return RunService(collector.services, Caller(DEFAULT_PROJECT, "test"))


def test_it_comes_back_whole_however_it_was_sent(collector, run):
    runs = Runs(collector.api)
    assert runs.push(run) == runs.push(run) == run.listing()
    collector.api.post("/runs", run_to_json(run))
    assert 1 < len(service(collector).stored(run.id).parts) < 6
    assert runs.get("latest") == run
    spelt_out = Run.model_validate(collector.api.get(f"/runs/{run.id}"))
    assert spelt_out.dataset_cases == run.dataset_cases
    assert len(spelt_out.draws) == len(run.draws)
    assert all(attempt in spelt_out.draws for attempt in run.draws)
    assert "secret5" in collector.http.get(f"/runs/{run.id}").text
    assert [each.case_id for each in runs.sign_off(run.id, ["c4"], approved=True, reviewer="ann")]
    assert [case.id for case in service(collector).get(run.id, ["c4"]).dataset_cases] == ["c4"]


@pytest.mark.parametrize("part_bytes", [15_000, 10**6], ids=["in parts", "whole"])
def test_runs_too_large_to_compare_on_a_page_are_refused(collector, run, monkeypatch, part_bytes):
    monkeypatch.setattr(run_parts, "PART_BYTES", part_bytes)
    other = run.model_copy(update={"id": run.id[:-1] + ("0" if run.id[-1] != "0" else "1")})
    for each in (run, other):
        Runs(collector.api).push(each)
    pages = [
        f"/runs/diff?first={run.id}&second={other.id}",
        f"/runs/compare?runs={run.id},{other.id}",
    ]
    assert [collector.http.get(page).status_code for page in pages] == [200, 200]
    one_run = collector.services.content.size(DEFAULT_PROJECT, service(collector).contents()) // 2
    monkeypatch.setattr("goldtrace_collector.runs.stored_runs.MOST_BYTES_TOGETHER", one_run * 1.5)
    for reply in map(collector.http.get, pages):
        assert reply.status_code == 413
        assert "too much for a page" in reply.text


def grown(run, cases):
    """Give the run many critical cases, each with 50 kB of messages that its calls repeat."""
    more = {"cases": [], "dataset_cases": [], "draws": []}
    for number in range(cases):
        named = {"id": f"c{number}", "critical": True, "input": "Grüße 🙂"}
        history = [Message(role="user", content=f"{number} {n} " + "é" * 2500) for n in range(10)]
        case = run.dataset_cases[0].model_copy(update=named, deep=True)
        case.recorded.llm_calls = [LlmCall(messages=history[:5]), LlmCall(messages=history)]
        more["dataset_cases"].append(case)
        more["cases"].append(run.cases[0].model_copy(update={"id": case.id, "critical": True}))
        more["draws"].insert(0, run.draws[0].model_copy(update={"case_id": case.id}))
    return run.model_copy(update=more)


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_file_in_the_home_is_taken_in_without_being_held_whole(home, run, monkeypatch):
    monkeypatch.setattr(json_outline, "CHUNK_BYTES", 10_000)
    monkeypatch.setattr(run_parts, "PART_BYTES", 200_000)
    large = grown(run, 200)
    run_path(run.id).unlink()
    with local(home) as collector:
        save_run(grown(run, 20).model_copy(update={"id": "small"}))
        for_small = peak_bytes(lambda: adopt_local_runs(collector.services))
        size = save_run(large).stat().st_size
        assert peak_bytes(lambda: adopt_local_runs(collector.services)) - for_small < size / 2
        assert Runs(collector.api).get(run.id) == large
        # A push would be refused as a rival if it made other parts.
        assert Runs(collector.api).push(large) == large.listing()


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda stored: stored["draws"][-1].pop("arm"), "is damaged (arm"),
        (lambda stored: stored["dataset_cases"].append(7), "is damaged"),
        (lambda stored: stored.update(draws={}), "is damaged (draws"),
        (lambda stored: stored["shared"].pop(), "names none of the"),
        (lambda stored: stored.update(format=99), "pgrade"),
    ],
)
def test_a_file_with_a_damaged_part_is_left_out(home, run, caplog, damage, problem):
    stored = json.loads(save_run(grown(run, 4)).read_bytes())
    damage(stored)
    run_path(run.id).write_text(json.dumps(stored))
    with local(home) as collector:
        adopt_local_runs(collector.services)
        assert service(collector).listings() == []
    assert problem in caplog.text


def test_a_page_does_not_hold_every_case_that_needs_a_sign_off(collector, tmp_path, monkeypatch):
    monkeypatch.setattr("goldtrace_collector.web.pages.runs.PAGE_SIZE", 2)
    monkeypatch.setattr(run_parts, "PART_BYTES", 200_000)
    (tmp_path / "signed.json").write_text('{"format": 1, "sign_offs": []}')
    run = grown(make_run(tmp_path, ["fine"], critical=True, sign_off="signed.json"), 200)
    runs = Runs(collector.api)
    runs.push(run)
    assert "signed off 200 critical cases" in collector.http.get(f"/runs/{run.id}").text
    runs.sign_off(run.id, ["c199"], approved=False, reviewer="ann")
    assert "ann rejected the case c199" in collector.http.get(f"/runs/{run.id}").text
    assert peak_bytes(lambda: collector.http.get(f"/runs/{run.id}")) < 200 * 25_000


def test_a_head_cannot_name_what_is_not_its_part(collector, run):
    [other] = collector.services.content.put(DEFAULT_PROJECT, [b"{}"])
    for content in (other, "0" * 64):
        head = run_to_json(run, full=False) | {"parts": [{"content": content, "cases": []}]}
        with pytest.raises(ConflictError, match="Push the run again"):
            collector.api.post("/runs", head)


@pytest.mark.parametrize("pushed_first", [True, False])
def test_an_erased_case_is_in_no_part(collector, run, pushed_first):
    runs = Runs(collector.api)
    collector.add(trace_spans(2))
    if pushed_first:
        runs.push(run)
        assert service(collector).holding({trace_id(2)}) == {run.id: ["c2"]}
    collector.http.delete(f"/api/v1/traces/{trace_id(2)}?erase_copies=true").raise_for_status()
    while collector.api.post("/deletions/purge")["stage"] != "done":
        pass
    runs.push(run)
    assert runs.get(run.id) == with_erased(run, {trace_id(2)})
    query = "SELECT count() FROM content WHERE position(body, 'secret2') > 0"
    assert collector.services.store.query(query)[0][0] == 0
