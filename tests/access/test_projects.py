"""Two projects with real data of every kind, in one home."""

import json
from dataclasses import dataclass, replace
from itertools import chain

import pytest

from goldtrace.client.api import Api
from goldtrace_collector.runs.stored_runs import adopt_local_runs
from goldtrace_replay.runs.run_store import run_to_json, save_run
from goldtrace_schemas.errors import NotFoundError
from tests.access.clients import make_key, routes_of, stranger
from tests.curation.spans import workflow_spans
from tests.support.runs import make_run
from tests.support.server import local
from tests.support.spans import PROTOBUF, otlp_body

SHARED_ID = "ab" * 16


@dataclass
class Tenant:
    """All the text that it stores has its word in it."""

    word: str
    api: Api
    trace_ids: list
    run: object

    def urls(self, route):
        """The route's addresses for this tenant's things."""
        known = {
            "/traces/": [self.trace_ids[0], SHARED_ID],
            "/reviews/": self.trace_ids[:1],
            "/runs/": [self.run.id],
            "/datasets/": ["golden"],
            "/canaries/": ["lead"],
        }
        names = [name for part in known if part in route.path for name in known[part]]
        return {route.url(name) for name in names or chain(*known.values())}

    def reads(self, of, under="/"):
        """The text of every reply to a read of the things of a tenant."""
        queries = {
            "/api/v1/trace-files": {"trace_id": of.trace_ids},
            "/api/v1/feed/traces": {"trace_id": of.trace_ids},
            "/api/v1/datasets/golden/diff": {"against": "golden@1"},
        }
        return {
            url: self.api.http.get(url, params=queries.get(url)).text
            for route in routes_of(self.api.http.app)
            if route.needs == "read" and route.path.startswith(under)
            for url in of.urls(route)
        }


def fill(collector, project, word, count, folder):
    key = make_key(collector, "ingest", "write", project=project)["key"]
    api = Api(stranger(collector.http.app, key))
    traces = [workflow_spans(f"{word} asks {n}", f"{word} replies") for n in range(count)]
    traces.append([replace(span, trace_id=SHARED_ID) for span in workflow_spans(word)])
    body = otlp_body(span for spans in traces for span in spans)
    api.request("POST", "/v1/traces", content=body, headers=PROTOBUF)
    collector.services.projector.catch_up()
    ids = [spans[0].trace_id for spans in traces]
    signed = {"reviewer": f"{word} reviewer", "note": f"{word} note"}
    api.post("/reviews", {"trace_ids": ids[:1], "verdict": "approved"} | signed)
    api.post("/queue/flags", {"flags": [{"trace_id": ids[1], "reason": f"{word} flag"}]})
    api.post("/datasets/golden/promote")
    run = make_run(folder / word, [f"{word} case"])
    api.post("/runs", run_to_json(run))
    api.post(f"/runs/{run.id}/sign-offs", {"case_ids": ["c0"], "approved": True} | signed)
    api.post("/canaries/lead/start", {"force": True, "version": word})
    return Tenant(word, api, ids, run)


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with local(tmp_path_factory.mktemp("home")) as opened:
        yield opened


@pytest.fixture(scope="module")
def tenants(collector, tmp_path_factory):
    folder = tmp_path_factory.mktemp("apps")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GOLDTRACE_HOME", str(folder / "home"))
        return (
            fill(collector, "default", "zebra", 2, folder),
            fill(collector, "acme", "walrus", 4, folder),
        )


@pytest.fixture(params=[1, -1], ids=["from default", "from acme"])
def pair(request, tenants):
    return tenants[:: request.param]


def test_no_read_shows_the_other_projects_data(pair):
    mine, theirs = pair
    replies = mine.reads(theirs)
    assert [url for url, text in replies.items() if theirs.word in text] == []
    # The same sweep does find them with the right key.
    own = theirs.reads(theirs, "/api/")
    showing = {url for url, text in own.items() if theirs.word in text}
    assert showing >= {
        f"/api/v1/{path}"
        for path in (
            "traces",
            f"traces/{theirs.trace_ids[0]}",
            "trace-files",
            "reviews",
            "datasets/golden/cases",
            "datasets/golden/export",
            f"runs/{theirs.run.id}",
            "sign-offs",
            "canaries/lead",
        )
    }


def test_counts_searches_and_a_shared_trace_id(pair):
    mine, theirs = pair
    count = len(mine.trace_ids)
    assert mine.api.get("/status") == {"traces": count, "spans": count, "lag": 0}
    assert mine.api.get(f"/traces/{SHARED_ID}")["input"] == mine.word
    assert mine.api.get("/traces", search=theirs.word)["traces"] == []
    assert [run["id"] for run in mine.api.get("/runs")["runs"]] == [mine.run.id]


def test_the_queue_offers_only_its_own(pair):
    mine, theirs = pair
    offers = [
        mine.api.post("/queue/next", {"reviewer": f"number {n}", "repeats": True})["offer"]
        for n in range(6)
    ]
    assert {offer["trace"]["trace_id"] for offer in offers if offer} == set(mine.trace_ids[1:])
    assert theirs.word not in json.dumps(offers)


def test_content_is_not_found_by_its_hash(collector):
    content = collector.services.content
    (digest,) = content.put("acme", [b"a correction"])
    assert content.get("default", [digest]) == {}
    content.erase("default", [digest])
    assert content.get("acme", [digest]) == {digest: b"a correction"}


def test_a_run_file_in_the_home_is_not_taken_for_the_default_projects(tenants, collector, home):
    save_run(tenants[1].run)
    services = collector.services
    adopt_local_runs(
        replace(services, settings=services.settings.model_copy(update={"home": home}))
    )
    assert [run["id"] for run in tenants[0].api.get("/runs")["runs"]] == [tenants[0].run.id]


def test_no_write_changes_the_other_project(tenants):
    theirs, mine = tenants

    before, their_id = theirs.reads(theirs, "/api/"), theirs.trace_ids[1]
    by = {"reviewer": "zebra reviewer"}
    for path, body in [
        ("/reviews", {"trace_ids": [their_id], "verdict": "rejected"} | by),
        ("/queue/next", {"trace_id": their_id} | by),
        (f"/runs/{theirs.run.id}/sign-offs", {"case_ids": ["c0"], "approved": False} | by),
    ]:
        with pytest.raises(NotFoundError):
            mine.api.post(path, body)
    flags = {"flags": [{"trace_id": their_id, "reason": "theirs"}]}
    assert mine.api.post("/queue/flags", flags)["unknown"] == [their_id]
    mine.api.http.post("/api/v1/reviews/undo", json=by)
    case = mine.api.get("/datasets/golden/cases")["cases"][0]["id"]
    mine.api.post("/datasets/golden/edit", {"id": case, "changes": {"expected": "changed"}})
    for route in routes_of(mine.api.http.app):
        if route.needs == "write":
            for url in theirs.urls(route):
                mine.api.http.request(route.method, url)
    assert mine.api.get("/canaries/lead")["state"] == "rolled_back"
    assert theirs.reads(theirs, "/api/") == before
