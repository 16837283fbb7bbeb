"""What a promotion says that it will do, and which traces a dataset takes."""

import pytest

from goldtrace_schemas.errors import ConflictError, GoldtraceError


def preview(project, **filters):
    return project.post("/datasets/golden/promote/preview", filters)


def test_a_preview_gives_a_reason_for_each_trace_and_promotion_does_exactly_that(project):
    changed, removed = project.approved("Changed"), project.approved("Removed")
    project.approved("Untouched")
    project.promote()
    project.review("corrected", changed, expected="Right")
    project.review("rejected", removed)
    project.approved("Added")
    project.approved("Foreign", workflow="other")
    project.review("rejected", project.approved("Disputed"), reviewer="second")

    shown = preview(project)
    steps = {step["input_preview"]: f"{step['kind']}: {step['reason']}" for step in shown["steps"]}
    assert steps == {
        "Removed": "removed: Its trace was rejected.",
        "Changed": "changed: Reviewed again, which changes: expected, tags, review.",
        "Added": "added: Approved.",
        "Disputed": "left_out: Reviewers disagree, and nobody has settled it.",
        "Foreign": "left_out: This dataset takes those of the workflow 'support'.",
    }
    assert project.get("/datasets/golden")["version"] == shown["version"] == 1
    made = project.promote(plan=shown["plan"])
    assert all(made[kind] == shown[kind] == 1 for kind in ("added", "changed", "removed"))
    assert not preview(project)["makes_version"]


def test_a_preview_that_no_longer_holds_promotes_nothing(project):
    project.approved("Seen")
    plan = preview(project)["plan"]
    project.approved("Unseen")
    with pytest.raises(ConflictError, match="changed since the preview"):
        project.promote(plan=plan)
    assert project.get("/datasets")["datasets"] == []


def test_duplicates_of_one_promotion_count_once(project):
    project.approved("Same")
    winner = project.approved("Same")
    shown = preview(project)
    assert (shown["added"], shown["changed"], shown["left_out"]) == (1, 0, 1)
    assert [step["trace_id"] for step in shown["steps"] if step["kind"] == "added"] == [winner]


def test_naming_traces_narrows_one_promotion_only(project):
    rejected = project.approved("Rejected")
    project.promote()
    project.review("rejected", rejected)
    named, _ = project.approved("Named"), project.approved("Other")
    project.promote(trace_ids=[named[:12]])
    assert project.inputs() == ["Rejected", "Named"]
    project.promote()
    assert project.inputs() == ["Named", "Other"]


def test_a_dataset_with_cases_adopts_no_workflow_unasked(project):
    project.put('{"input": "Imported"}')
    project.approved("A summary", workflow="summary")
    with pytest.raises(GoldtraceError, match=r"come from the workflow 'summary'.* --workflow "):
        project.promote()
    project.approved("A lead", workflow="lead")
    project.promote(workflows=["lead"])
    project.promote()
    assert project.inputs() == ["Imported", "A lead"]


def test_one_input_makes_a_case_for_each_workflow(project):
    for workflow in ("a", "b", "b", "c"):
        project.approved("Same", workflow=workflow)
    project.promote(workflows=["*"])
    project.approved("Same", workflow="a")
    project.promote()
    assert sorted(case["recorded"]["workflow"] for case in project.cases()) == ["a", "b", "c"]


def test_a_dropped_filter_stays_dropped_though_no_case_changed(project):
    project.approved("Tagged", tags=["vi"])
    first = project.promote(tag="vi")
    assert project.promote(tag="")["hash"] == first["hash"]
    project.approved("Untagged")
    assert project.promote()["added"] == 1
