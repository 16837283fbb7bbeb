"""The server here is a stand-in, which outlasts any time limit that a request has."""

import httpx2
import pytest

from goldtrace.client.api import Api
from goldtrace.client.datasets import Datasets
from goldtrace_schemas.errors import ConflictError, UnavailableError


@pytest.fixture
def datasets():
    def slowly(request):
        if request.extensions["timeout"]["read"] is not None:
            raise httpx2.ReadTimeout("timed out")
        return httpx2.Response(409, json={"error": "It answered in the end."})

    with httpx2.Client(base_url="http://127.0.0.1", transport=httpx2.MockTransport(slowly)) as http:
        yield Datasets(Api(http))


def test_work_that_grows_with_a_dataset_is_waited_for(datasets):
    for work in (datasets.promote, datasets.preview_promotion):
        with pytest.raises(ConflictError, match="in the end"):
            work("airline")
    with pytest.raises(ConflictError, match="in the end"):
        datasets.import_lines("airline", b"{}")


def test_a_slow_answer_is_not_taken_for_a_missing_server(datasets):
    with pytest.raises(UnavailableError, match="may still carry it out"):
        datasets.list()
