import pytest

import goldtrace
from goldtrace_schemas.case import Case
from goldtrace_traces.reading import read_trace
from tests.sdk.conftest import fresh_sdk, spans  # noqa: F401
from tests.support.providers import StandIn


@pytest.fixture
def provider(monkeypatch):
    with StandIn() as stand_in:
        for name, value in stand_in.environment().items():
            monkeypatch.setenv(name, value)
        yield stand_in


@pytest.fixture
def record(spans, provider):  # noqa: F811
    """Give a function that traces a workflow, and returns the case of that approved trace."""

    def traced(workflow, given="Where are orders 7 and 8?"):
        spans.clear()
        goldtrace.workflow(workflow)(given)
        trace = read_trace(spans)
        assert trace.error is None
        case = Case(input=given, expected=trace.output, recorded=trace.recording())
        return Case.model_validate_json(case.model_dump_json())

    return traced
