import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from goldtrace_schemas import attributes
from goldtrace_schemas.errors import GoldtraceError


def test_only_accepted_traces_become_cases_with_their_recordings(project):
    project.trace("Unreviewed")
    project.review("rejected", project.trace("Rejected"))
    approved = project.approved("Approved", {"label": "A"}, looked_up={"plan": "pro"}, tags=["x"])
    project.review("rejected", project.trace("Corrected", "Wrong"), expected="Right", critical=True)
    assert project.promote()["added"] == 2
    good, fixed = project.cases()
    assert (good["expected"], good["tags"]) == ({"label": "A"}, ["x"])
    assert (good["recorded"]["trace_id"], good["review"]["reviewer"]) == (approved, "first")
    assert good["recorded"]["tool_calls"][0]["result"] == {"plan": "pro"}
    assert (fixed["expected"], fixed["recorded"]["output"]) == ("Right", "Wrong")
    assert (fixed["tags"], fixed["critical"]) == (["regression"], True)


def test_nothing_reviewed_makes_no_dataset(project):
    project.trace("Unreviewed")
    with pytest.raises(GoldtraceError, match="Approve or correct traces first"):
        project.promote()
    assert project.get("/datasets")["datasets"] == []


def test_unchanged_content_makes_no_version(project):
    trace_id = project.approved("Hello")
    first = project.promote()
    project.review("approved", trace_id)
    again = project.promote()
    assert (again["created"], again["version"], again["hash"]) == (False, 1, first["hash"])


def test_a_rejected_or_undone_trace_leaves_the_next_version_only(project):
    project.approved("Stays")
    rejected, undone = project.approved("Rejected"), project.approved("Undone")
    project.promote()
    project.review("rejected", rejected)
    project.post("/reviews/undo", {"reviewer": "first", "trace_id": undone})
    assert project.promote()["removed"] == 2
    assert project.inputs() == ["Stays"]
    assert project.inputs("golden@1") == ["Stays", "Rejected", "Undone"]


def test_a_disputed_trace_waits(project):
    project.approved("Agreed")
    disputed = project.approved("Disputed")
    project.review("rejected", disputed, reviewer="second")
    assert disputed in project.promote()["warnings"][0]
    assert project.inputs() == ["Agreed"]
    project.review("approved", disputed, resolve=True)
    assert project.promote()["warnings"] == []
    assert project.inputs() == ["Agreed", "Disputed"]


def test_workflows_do_not_mix_by_accident(project):
    project.approved("Lead", workflow="leads")
    project.promote()
    project.approved("Ticket", workflow="support")
    assert "left out: 1" in project.promote()["warnings"][0]
    with pytest.raises(GoldtraceError, match="'leads', 'support'"):
        project.promote("other")
    with pytest.raises(GoldtraceError, match="holds traces of the workflow 'leads'"):
        project.promote(workflows=["support"])
    assert project.inputs() == ["Lead"]
    project.promote(workflows=["leads", "support"])
    assert project.inputs() == ["Lead", "Ticket"]


def test_a_tag_filter_is_remembered_until_it_is_dropped(project):
    project.approved("On the trace", tags=["vi"])
    project.approved("Untagged")
    project.promote(tag="vi")
    project.review("approved", project.trace("On the review"), tags=["vi"])
    project.promote()
    assert project.inputs() == ["On the trace", "On the review"]
    assert project.promote(tag="")["cases"] == 3


def test_of_traces_with_one_input_a_correction_wins_and_the_other_is_named(project):
    corrected = project.trace("Same", "Wrong")
    project.review("corrected", corrected, expected="Right")
    approved = project.approved("Same", "Also fine")
    assert f"{approved} (for {corrected})" in project.promote()["warnings"][0]
    assert [case["expected"] for case in project.cases()] == ["Right"]
    assert not project.promote()["created"]
    project.review("rejected", corrected)
    project.promote()
    assert [case["expected"] for case in project.cases()] == ["Also fine"]


def test_one_input_with_other_tool_results_is_another_case(project):
    project.approved("My order?", "Shipped", looked_up="shipped")
    project.approved("My order?", "Lost", looked_up="lost")
    assert "tools answered differently" in project.promote()["warnings"][0]
    assert [case["expected"] for case in project.cases()] == ["Shipped", "Lost"]
    assert not project.promote()["created"]


def test_cases_that_cannot_be_replayed_or_checked_are_named(project):
    problem = {attributes.CAPTURE_PROBLEM: "input: a Connection cannot be serialised"}
    uncaptured = project.approved("<Connection>", extra=problem)
    failed = project.approved("Hello", error="Boom")
    first, second = project.promote()["warnings"]
    assert "Left out, because it cannot be replayed" in first and uncaptured in first
    assert [case["input"] for case in project.cases()] == ["Hello"]
    assert "nothing to expect" in second and failed in second


def test_edits_and_removals_outlast_promotion_but_not_a_later_word_on_their_trace(project):
    edited, removed = project.approved("Edited"), project.approved("Removed")
    project.promote()
    first, second = (case["id"] for case in project.cases())
    project.post("/datasets/golden/edit", {"id": first, "changes": {"expected": "By hand"}})
    project.post("/datasets/golden/remove", {"ids": [second]})
    project.review("approved", edited, reviewer="second")
    project.approved("Edited")
    project.approved("Removed")
    assert (project.promote()["version"], project.inputs()) == (3, ["Edited"])
    project.review("corrected", edited, expected="Later", resolve=True)
    project.review("approved", removed)
    project.promote()
    assert [case["expected"] for case in project.cases()] == ["Later", "Done"]


def test_promotion_leaves_imported_cases_alone(project):
    project.put('{"id": "c1", "input": "Hello", "expected": "By hand"}')
    project.approved("Hello")
    change = project.promote(workflows=["support"])
    assert (change["added"], change["changed"]) == (0, 0)
    assert "(case c1)" in change["warnings"][0]


def test_a_version_outlives_its_traces(project):
    project.approved("Promoted", looked_up="kept")
    project.promote()
    before, late = project.cases(), project.approved("Too late")
    for table in ("spans", "traces"):
        project.services.store.command(
            f"DELETE FROM {table} WHERE project = %(name)s", {"name": project.caller.project}
        )
    assert f"no longer stored: {late}" in project.promote()["warnings"][0]
    assert project.cases() == before


def test_two_promotions_at_once_get_a_version_each(project, monkeypatch):
    project.approved("A", tags=["a"])
    project.approved("B", tags=["b"])
    other = project.second_process()
    both_drafted, put = threading.Barrier(2, timeout=60), project.services.content.put
    writes = []

    def put_together(*arguments):
        writes.append(arguments)
        if len(writes) <= 2:
            both_drafted.wait()
        return put(*arguments)

    monkeypatch.setattr(project.services.content, "put", put_together)
    with ThreadPoolExecutor() as pool:
        changes = [pool.submit(project.promote, tag="a"), pool.submit(other.promote, tag="b")]
    assert len(writes) == 3
    assert sorted(change.result()["version"] for change in changes) == [1, 2]
    assert project.get("/datasets/golden/versions") == other.get("/datasets/golden/versions")
    assert sorted(project.inputs()) == ["A", "B"]
