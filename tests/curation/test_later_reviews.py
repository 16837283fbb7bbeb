"""What a second review changes, and what it leaves alone, in the review and in the case."""

import pytest

from goldtrace_schemas.errors import ConflictError, GoldtraceError
from tests.web.chats import assistant, called, turn_spans, user

REFUND = {"name": "send_refund", "arguments": {"amount": 4150}}
RIGHT_REFUND = {"name": "send_refund", "arguments": {"amount": 41.5}}


def edit(project, **changes):
    [case] = project.cases()
    return project.post("/datasets/golden/edit", {"id": case["id"], "changes": changes})


def promoted(project, *fields):
    project.promote()
    [case] = project.cases()
    return [case[field] for field in fields]


def refunding(project):
    said = [user("Refund me"), *called(*REFUND.values(), "ok"), assistant("Refunded")]
    return project.ingest(turn_spans(said, "chat"))[0]


def test_an_edit_outlasts_a_later_tag_and_gives_way_only_to_a_different_correction(project):
    trace_id = project.trace("Hello")
    project.review("corrected", trace_id, expected="First")
    project.promote()
    edit(project, expected="By hand", critical=True)
    project.review("corrected", trace_id, expected="First", tags=["late"])
    assert promoted(project, "expected", "critical", "tags") == [
        "By hand",
        True,
        ["regression", "late"],
    ]
    project.review(None, trace_id, expected="Second")
    assert promoted(project, "expected", "critical") == ["Second", True]


def test_an_edited_case_gains_later_marks_but_not_those_that_the_editor_took_off(project):
    trace_id = project.approved("Hello", tags=["noise"])
    project.promote()
    edit(project, expected="By hand", tags=[])
    project.review("approved", trace_id, tags=["vip"], critical=True)
    assert promoted(project, "expected", "critical", "tags") == ["By hand", True, ["vip"]]
    project.post("/reviews/undo", {"reviewer": "first"})
    assert promoted(project, "expected", "critical", "tags") == ["By hand", False, []]
    assert not project.promote()["created"]


def test_a_correction_that_the_editor_could_have_seen_does_not_replace_the_edit(project):
    trace_id = project.approved("Hello")
    project.promote()
    project.review("corrected", trace_id, expected="Earlier")
    edit(project, expected="By hand")
    assert promoted(project, "expected") == ["By hand"]


@pytest.mark.parametrize("sent", [{}, {"expected": "Better"}])
def test_rejecting_a_corrected_trace_rejects_it(project, sent):
    project.approved("Stays")
    trace_id = project.trace("Hello")
    project.review("corrected", trace_id, expected="Better")
    project.promote()
    assert project.review("rejected", trace_id, **sent)[0]["status"] == "rejected"
    assert project.promote()["removed"] == 1


def test_notes_of_all_reviewers_stay_in_the_case(project):
    trace_id = project.trace("Hello")
    project.review("approved", trace_id, note="Checked the price")
    project.promote()
    project.review("approved", trace_id, reviewer="second")
    assert promoted(project, "review")[0]["note"] == "Checked the price"
    project.review(None, trace_id, reviewer="second", note="And the date")
    assert (
        promoted(project, "review")[0]["note"] == "first: Checked the price\nsecond: And the date"
    )


def test_settling_decides_the_answer_and_marks_stay_until_someone_removes_them(project):
    trace_id = project.trace("Hello")
    project.review("approved", trace_id, critical=True, tags=["vip"])
    project.promote()
    project.review("corrected", trace_id, reviewer="second", expected="Right", resolve=True)
    assert promoted(project, "expected", "critical", "tags") == [
        "Right",
        True,
        ["vip", "regression"],
    ]
    project.review(None, trace_id, reviewer="second", remove_tags=["vip"], remove_critical=True)
    project.review(None, trace_id, note="My marks stay off")
    assert promoted(project, "expected", "critical", "tags") == ["Right", False, ["regression"]]


def test_a_review_changes_only_the_fields_that_it_names(project):
    trace_id = project.trace("Hello")
    first = {"expected": 0, "expected_behavior": "Counts", "note": "Odd", "critical": True}
    project.review("corrected", trace_id, tags=["a"], **first)
    [shown] = project.review(None, trace_id, add_tags=["b"])
    last = shown["reviews"][-1]
    assert last == last | first | {"verdict": "corrected", "tags": ["a", "b"]}
    assert project.review("corrected", trace_id, note=None)[0]["reviews"][-1]["note"] is None


def test_marks_alone_are_no_verdict(project):
    trace_id = project.trace("Hello")
    assert (
        project.review(None, trace_id, reviewer="tagger", tags=["a"])[0]["status"] == "unreviewed"
    )
    assert (
        project.post("/queue/next", {"reviewer": "first"})["offer"]["trace"]["trace_id"] == trace_id
    )
    [shown] = project.review("rejected", trace_id)
    assert (shown["status"], shown["tags"]) == ("rejected", ["a"])


def test_a_review_that_would_replace_an_unseen_one_is_refused(project):
    trace_id = project.trace("Hello")
    project.review("corrected", trace_id, expected="In one tab")
    for sent in ({"reviewer": "first"}, {"reviewer": "second", "resolve": True}):
        with pytest.raises(ConflictError, match="first has corrected this trace since"):
            project.review("corrected", trace_id, expected="In another", seen=0, **sent)
    assert project.review(None, trace_id, add_tags=["a"], seen=0)[0]["status"] == "corrected"


def test_corrected_actions_reach_the_case_and_can_be_disputed(project):
    trace_id = refunding(project)
    project.review("corrected", trace_id, expected_actions=[RIGHT_REFUND])
    assert promoted(project, "expected_actions", "expected") == [[RIGHT_REFUND], None]
    [shown] = project.review("corrected", trace_id, reviewer="second", expected_actions=[])
    assert shown["status"] == "disputed"
    project.review("corrected", trace_id, reviewer="second", resolve=True)
    assert promoted(project, "expected_actions") == [[]]
    edit(project, expected_actions=[{"name": "send_refund"}])
    assert promoted(project, "expected_actions") == [[{"name": "send_refund", "arguments": None}]]


def test_a_corrected_answer_does_not_approve_the_recorded_actions(project):
    project.review("corrected", refunding(project), expected="Sorry")
    assert "actions go unchecked" in project.promote()["warnings"][0]
    [case] = project.cases()
    assert (case["expected_actions"], case["review"]["verdict"]) == (None, "corrected")


@pytest.mark.parametrize(("action", "status"), [(REFUND, "approved"), (RIGHT_REFUND, "corrected")])
def test_approving_with_other_actions_is_a_correction_that_keeps_the_output(
    project, action, status
):
    [shown] = project.review("approved", refunding(project), expected_actions=[action])
    assert shown["status"] == status
    assert promoted(project, "expected", "expected_actions") == ["Refunded", [action]]


def test_approving_the_rest_keeps_earlier_verdicts_and_marks_every_trace(project):
    fixed, waiting = project.trace("One"), project.trace("Two")
    project.review("corrected", fixed, expected="Right")
    shown = project.review("approved", fixed, waiting, only_unreviewed=True, add_tags=["whole"])
    assert [(each["status"], each["tags"]) for each in shown] == [
        ("corrected", ["whole"]),
        ("approved", ["whole"]),
    ]


def test_the_second_editor_of_a_field_is_refused_and_edits_of_other_fields_add_up(project):
    project.put('{"id": "c", "input": "Hello", "expected": "Old"}\n{"id": "d", "input": "Other"}')

    def edit_version_1(author, case_id="c", **changes):
        body = {"id": case_id, "changes": changes, "version": 1, "author": author}
        return project.post("/datasets/golden/edit", body)

    edit_version_1("A", expected="Of A")
    edit_version_1("C", "d", critical=True)
    with pytest.raises(
        ConflictError, match=r"A has changed this case \(expected\) since version 1"
    ):
        edit_version_1("B", expected="Of B")
    with pytest.raises(ConflictError):
        project.post("/datasets/golden/remove", {"ids": ["c"], "version": 1})
    edit_version_1("B", tags=["b"])
    assert [project.cases()[0][field] for field in ("expected", "tags")] == ["Of A", ["b"]]


@pytest.mark.parametrize("emptied", [None, "", " \n"])
def test_a_case_needs_an_input(project, emptied):
    project.put('{"input": "Hello", "expected": "Hi"}')
    with pytest.raises(GoldtraceError, match="a case needs an input"):
        edit(project, input=emptied, expected=None)
    assert project.get("/datasets/golden")["version"] == 1
