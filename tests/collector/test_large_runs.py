"""A run too large for one request goes in parts, and is read and erased a part at a time."""

import pytest

from goldtrace.client.runs import Runs
from goldtrace_collector.keys.callers import DEFAULT_PROJECT, Caller
from goldtrace_collector.runs.stored_runs import RunService
from goldtrace_replay.runs.erasure import with_erased
from goldtrace_replay.runs.run_store import run_to_json
from goldtrace_schemas import run_parts
from goldtrace_schemas.errors import ConflictError
from goldtrace_schemas.run import Run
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
