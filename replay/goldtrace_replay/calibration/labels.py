"""What people said of outputs: reviews of traces, and grades on runs."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from goldtrace.client import Client
from goldtrace_replay.reports.comparison import comparisons
from goldtrace_replay.suite import Suite
from goldtrace_replay.traffic import as_case
from goldtrace_schemas.api.reviews import TraceReviews
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import NotFoundError
from goldtrace_schemas.run import Run
from goldtrace_schemas.sign_off import SignOff
from goldtrace_schemas.trace import Recording

_PAGE = 500


@dataclass(frozen=True)
class Label:
    source: str  # a trace's id, or RUN/CASE
    case: Case
    recording: Recording
    approved: bool
    note: str | None


@dataclass
class Labels:
    found: list[Label] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)


def read_labels(
    client: Client, suite: Suite, workflow: str | None, tag: str | None, limit: int
) -> Labels:
    """The newest `limit` of each source. With `tag`, a rejection counts only if it has that tag."""
    labels = Labels()
    for source in (_reviews(client, workflow, tag), _grades(client, suite, workflow, tag)):
        room = len(labels.found) + limit
        for label in source:
            if isinstance(label, str):
                labels.left_out[label] += 1
            elif len(labels.found) < room:
                labels.found.append(label)
            else:
                break
    return labels


def _reviews(client: Client, workflow: str | None, tag: str | None) -> Iterator[Label | str]:
    """Each a label, or the reason that it is none."""
    cursor = None
    while True:
        page = client.reviews.page(limit=_PAGE, cursor=cursor)
        traces = client.traces.get_many([each.trace_id for each in page.traces])
        for reviewed in page.traces:
            if (trace := traces.get(reviewed.trace_id)) is None:
                yield "the trace is no longer stored"
            elif trace.workflow == workflow:
                yield _review_label(reviewed, as_case(trace), trace.recording(), tag)
        if not (cursor := page.next_cursor):
            return


def _review_label(
    reviewed: TraceReviews, case: Case, recording: Recording, tag: str | None
) -> Label | str:
    if reviewed.status == "disputed":
        return "reviewers disagree"
    approved = reviewed.status == "approved"
    reviews = [review for review in reviewed.reviews if review.counts]
    if tag and not approved and not any(tag in review.tags for review in reviews):
        return f"rejected without the tag {tag}"

    def latest(remark: str) -> Any:
        return next(filter(None, (getattr(review, remark) for review in reversed(reviews))), None)

    case.expected_behavior = latest("expected_behavior")
    return Label(case.id, case, recording, approved, latest("note"))


def _grades(
    client: Client, suite: Suite, workflow: str | None, tag: str | None
) -> Iterator[Label | str]:
    by_run: dict[str, dict[str, list[SignOff]]] = defaultdict(lambda: defaultdict(list))
    for grade in client.runs.sign_offs():
        if grade.run_id:
            by_run[grade.run_id][grade.case_id].append(grade)
    for run_id, graded in sorted(by_run.items(), reverse=True):
        try:
            run = client.runs.get(run_id)
        except NotFoundError:
            yield from ["the run is no longer stored"] * len(graded)
            continue
        if not _belongs(run, suite, workflow):
            continue
        # A grade is of the output that the run's report shows.
        for shown in comparisons(run):
            if not (shown.case and shown.candidate and (grades := graded.get(shown.case.id))):
                continue
            if len({grade.approved for grade in grades}) > 1:
                yield "reviewers disagree"
            elif tag and not grades[0].approved and tag not in shown.case.tags:
                yield f"rejected without the tag {tag}"
            else:
                source, recording = f"{run_id}/{shown.case.id}", shown.candidate.recording
                yield Label(source, shown.case, recording, grades[0].approved, grades[-1].note)


def _belongs(run: Run, suite: Suite, workflow: str | None) -> bool:
    if run.dataset.partition("@")[0] == suite.dataset.partition("@")[0]:
        return True
    return workflow is not None and any(
        attempt.recording.workflow == workflow for attempt in run.draws
    )
