import dataclasses
import uuid

import pytest

from goldtrace.client.api import Api
from goldtrace_collector.api.access import Caller, Reader, Writer
from goldtrace_collector.in_process import local_client
from goldtrace_collector.log.ledger import Ledger
from tests.curation.spans import workflow_spans
from tests.support.server import local


class Project:
    """A project of its own in a shared home, reached through the HTTP API."""

    def __init__(self, services, http, name):
        self.services = services
        self.caller = Caller(name, "test")
        self.http = http
        for role in (Reader, Writer):
            self.http.app.dependency_overrides[role.__metadata__[0].dependency] = lambda: (
                self.caller
            )
        api = Api(self.http)
        self.get, self.post = api.get, api.post

    def second_process(self):
        """Shares nothing but the log and the store, as another API process would."""
        services = dataclasses.replace(self.services, ledger=Ledger(self.services.log))
        return Project(services, local_client(services), self.caller.project)

    def ingest(self, traces):
        self.services.intake.accept(self.caller.project, [s for spans in traces for s in spans])
        self.services.projector.catch_up()
        return [spans[0].trace_id for spans in traces]

    def trace(self, *arguments, **options):
        return self.ingest([workflow_spans(*arguments, **options)])[0]

    def review(self, verdict, *trace_ids, reviewer="first", **remarks):
        body = {"verdict": verdict, "trace_ids": trace_ids, "reviewer": reviewer, **remarks}
        return self.post("/reviews", body)["traces"]

    def approved(self, *arguments, **options):
        trace_id = self.trace(*arguments, **options)
        self.review("approved", trace_id)
        return trace_id

    def promote(self, name="golden", **selection):
        return self.post(f"/datasets/{name}/promote", selection)

    def put(self, lines, name="golden", **params):
        return self.http.post(f"/api/v1/datasets/{name}/import", content=lines, params=params)

    def cases(self, reference="golden"):
        return [
            item["case"] for item in self.get(f"/datasets/{reference}/cases", limit=100)["cases"]
        ]

    def inputs(self, reference="golden"):
        return [case and case["input"] for case in self.cases(reference)]


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    """Its app is shared, since building one takes longer than most tests."""
    with local(tmp_path_factory.mktemp("home")) as collector:
        yield collector


@pytest.fixture
def project(collector):
    return Project(collector.services, collector.http, uuid.uuid4().hex)
