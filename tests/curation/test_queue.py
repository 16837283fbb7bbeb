import threading
from concurrent.futures import ThreadPoolExecutor

from goldtrace_collector.curation import queue, traffic
from goldtrace_collector.curation.erasure import erase_reviews
from tests.curation.spans import workflow_spans
from tests.curation.traffic import DOMINANT, make_traffic
from tests.support.server import wait_until

QUESTIONS = ["Where is my parcel?", "Cancel the subscription", "请问怎么开发票？"]


def offer(project, reviewer="first", **request):
    return project.post("/queue/next", {"reviewer": reviewer, **request})["offer"]


def handed(project, reviewer="first", **request):
    found = offer(project, reviewer, **request)
    return found and found["trace"]["trace_id"]


def ask(project, questions=QUESTIONS):
    return project.ingest([workflow_spans(question) for question in questions])


def test_a_reviewer_keeps_a_trace_until_they_are_done_with_it(project):
    assert offer(project) is None
    trace_ids = ask(project)
    mine = handed(project)
    project.trace("More urgent", error="Boom")
    assert handed(project) == mine
    project.review("approved", mine)
    assert offer(project)["cause"] == "error"
    assert handed(project, "second") in set(trace_ids) - {mine}


def test_two_processes_that_pick_the_same_trace_hand_out_different_ones(project, monkeypatch):
    ask(project)
    monkeypatch.setattr(traffic, "traffic_of", lambda _, name, __: traffic.Traffic(name, []))
    both_picked, lease = threading.Barrier(2, timeout=60), queue.QueueService._lease
    tried = []

    def lease_together(self, pick, *arguments):
        tried.append(pick.trace_id)
        if len(tried) <= 2:
            both_picked.wait()
        return lease(self, pick, *arguments)

    monkeypatch.setattr(queue.QueueService, "_lease", lease_together)
    with ThreadPoolExecutor() as pool:
        given = set(pool.map(handed, [project, project.second_process()], ["first", "second"]))
    assert tried[0] == tried[1]
    assert len(given - {None}) == 2


def test_a_trace_goes_back_when_released_or_when_the_lease_ends(project, monkeypatch):
    only = project.trace("Hello")
    assert (handed(project), handed(project, "second")) == (only, None)
    project.post("/queue/release", {"reviewer": "first"})
    monkeypatch.setattr(queue, "LEASE_SECONDS", 0)
    assert (handed(project, "second"), handed(project, "third")) == (only, only)


def test_a_skip_holds_for_one_reviewer_and_can_be_taken_back(project):
    only = project.trace("Hello")
    project.post("/queue/skip", {"reviewer": "first", "trace_id": handed(project)})
    assert (handed(project), handed(project, "second")) == (None, only)
    project.post("/queue/release", {"reviewer": "second"})
    assert handed(project, trace_id=only) == only


def test_an_undone_review_puts_the_trace_back(project):
    only = project.approved("Hello")
    assert handed(project) is None
    project.post("/reviews/undo", {"reviewer": "first"})
    assert handed(project) == only


def test_imported_cases_and_other_workflows_are_passed_over(project):
    project.trace("Where is my order 17?")
    lead = project.trace("I want a quote", workflow="leads")
    project.put('{"input": "where is my order 4?"}')
    assert handed(project, workflow="support") is None
    assert handed(project) == lead


def test_a_flagged_trace_comes_first_with_its_reason_until_that_is_erased(project):
    flagged = ask(project)[1]
    flags = [{"trace_id": each, "reason": "Check schema failed"} for each in (flagged, "f" * 32)]
    assert project.post("/queue/flags", {"flags": flags}) == {"flagged": 1, "unknown": ["f" * 32]}
    found = offer(project)
    assert (found["trace"]["trace_id"], found["reason"]) == (
        flagged,
        "Flagged: Check schema failed.",
    )
    project.post("/queue/release", {"reviewer": "first"})
    erase_reviews(project.services, project.caller, [flagged])
    assert offer(project)["cause"] == "new_kind"


def test_much_traffic_is_refreshed_behind_the_picks_and_deleted_traces_are_dropped(
    project, monkeypatch
):
    monkeypatch.setattr(traffic, "_QUICK_TO_READ", 0)
    ask(project)
    deleted = handed(project)
    project.services.store.command("DELETE FROM traces WHERE trace_id = %(id)s", {"id": deleted})
    assert handed(project) not in (deleted, None)
    failed = project.trace("Hello", error="Boom")

    def fresh_pick():
        project.post("/queue/release", {"reviewer": "first"})
        return handed(project)

    assert fresh_pick() != failed
    monkeypatch.setattr(traffic, "_REFRESH_SECONDS", 0)
    wait_until(lambda: fresh_pick() == failed)


def test_a_dataset_is_told_which_kinds_of_traffic_it_lacks(project):
    made = make_traffic(1000, seed=7)
    kind_of = dict(zip(ask(project, [text for _, text in made]), (k for k, _ in made), strict=True))
    held = [each for each, kind in kind_of.items() if kind == DOMINANT][:60]
    project.review("approved", *held, *(each for each, kind in kind_of.items() if kind == "refund"))
    project.promote()
    coverage = project.get("/datasets/golden/coverage")
    lacking = [kind for kind in coverage["kinds"] if not kind["cases"]]
    lacking_kinds = {kind_of[kind["example_trace_id"]] for kind in lacking}
    assert lacking_kinds >= {"password", "subscription", "invoice, in Chinese", "discount"}
    assert "refund" not in lacking_kinds
    assert any("password" in kind["name"] for kind in lacking)
    assert 850 < coverage["covered"] < 950
