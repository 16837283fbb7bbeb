import pytest

from goldtrace_collector.log.base import Stream
from goldtrace_schemas.errors import GoldtraceError, NotFoundError


def status(project, trace_id):
    return project.get(f"/reviews/{trace_id}")["status"]


def test_a_review_keeps_its_reviewer_and_remarks(project):
    trace_id = project.trace("Where is my order?")
    project.review("approved", trace_id[:10], note="Polite", tags=["orders"], critical=True)
    (review,) = project.get(f"/reviews/{trace_id}")["reviews"]
    assert (review["reviewer"], review["note"], review["tags"]) == ("first", "Polite", ["orders"])
    assert project.get("/reviews")["counts"] == {"approved": 1}


def test_one_unknown_id_and_nothing_is_reviewed(project):
    trace_id = project.trace("Hello")
    with pytest.raises(NotFoundError, match="f" * 32):
        project.review("approved", trace_id, "f" * 32)
    assert status(project, trace_id) == "unreviewed"


@pytest.mark.parametrize(
    ("verdict", "remarks", "outcome"),
    [
        ("rejected", {"expected": 0}, "corrected"),
        ("rejected", {"expected_behavior": "Apologises"}, "corrected"),
        ("approved", {"expected": "Better"}, "corrected"),
        ("approved", {"expected": "Done", "expected_behavior": "Is brief"}, "approved"),
    ],
)
def test_a_better_answer_makes_a_correction(project, verdict, remarks, outcome):
    assert project.review(verdict, project.trace("Hi", "Done"), **remarks)[0]["status"] == outcome


def test_a_correction_must_say_what_was_expected(project):
    with pytest.raises(GoldtraceError, match="needs an expected"):
        project.review("corrected", project.trace("Hello"))


def test_a_disagreement_is_shown_until_it_is_resolved(project):
    trace_id = project.approved("Hello")
    (shown,) = project.review("rejected", trace_id, reviewer="second", note="Rude")
    assert shown["status"] == "disputed"
    assert [review["counts"] for review in shown["reviews"]] == [True, True]
    assert project.get("/reviews", status="disputed")["traces"] == [shown]
    (shown,) = project.review("rejected", trace_id, reviewer="third", resolve=True)
    assert shown["status"] == "rejected"
    assert [review["counts"] for review in shown["reviews"]] == [False, False, True]


def test_corrections_disagree_until_one_reviewer_gives_way(project):
    trace_id = project.trace("Hello")
    project.review("corrected", trace_id, expected="A")
    project.review("corrected", trace_id, expected="B", reviewer="second")
    assert status(project, trace_id) == "disputed"
    project.review("corrected", trace_id, expected="B")
    assert status(project, trace_id) == "corrected"


def test_undo_steps_back_through_one_reviewers_own_commands(project):
    one, two = project.trace("One"), project.trace("Two")
    project.review("approved", one, two)
    project.review("rejected", one)
    project.review("approved", two, reviewer="second")
    undo = {"reviewer": "first"}
    assert [shown["status"] for shown in project.post("/reviews/undo", undo)["traces"]] == [
        "approved"
    ]
    assert [s["status"] for s in project.post("/reviews/undo", undo)["traces"]] == [
        "unreviewed",
        "approved",
    ]
    with pytest.raises(NotFoundError, match="no review to undo"):
        project.post("/reviews/undo", undo)


def test_decisions_hold_no_content(project):
    trace_id = project.trace("SECRET question", "SECRET answer", workflow="SECRET")
    remarks = {"note": "SECRET", "expected": "SECRET", "tags": ["SECRET"]}
    project.review("corrected", trace_id, **remarks)
    project.promote(tag="SECRET")
    project.put('{"id": "SECRET", "input": "SECRET"}')
    decisions = b"".join(e.record.value for e in project.services.log.read(Stream.DECISIONS))
    assert trace_id.encode() in decisions
    assert b"SECRET" not in decisions
