import httpx2
import pytest

from goldtrace.client import Client, GoldtraceError, NotFoundError, UnavailableError, connect
from tests.support.requirements import free_port
from tests.support.server import local
from tests.support.spans import trace_id, trace_spans


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with local(tmp_path_factory.mktemp("home")) as collector:
        collector.add([span for number in (1, 2, 3) for span in trace_spans(number, text=number)])
        yield Client(collector.http)


def replying(body):
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, json=body))
    return Client(httpx2.Client(base_url="http://127.0.0.1", transport=transport))


@pytest.mark.parametrize(("limit", "numbers"), [(None, [3, 2, 1]), (2, [3, 2]), (0, [])])
def test_listing_goes_on_across_pages_up_to_its_limit(client, monkeypatch, limit, numbers):
    monkeypatch.setattr("goldtrace.client.traces._LARGEST_PAGE", 1)
    assert [each.trace_id for each in client.traces.list(limit)] == list(map(trace_id, numbers))


def test_a_script_reviews_promotes_and_reads_back(client):
    client.reviews.give([trace_id(1)], "corrected", reviewer="script", expected="Better")
    assert client.reviews.get(trace_id(1)).status == "corrected"
    assert client.datasets.promote("scripted").added == 1
    (stored,) = client.datasets.cases("scripted@1")
    assert (stored.trace_id, stored.case.expected) == (trace_id(1), "Better")
    client.datasets.edit("scripted", stored.id, {"critical": True})
    assert [change.fields for change in client.datasets.diff("scripted").changes] == [["critical"]]


def test_a_refusal_is_raised_as_its_own_error(client):
    with pytest.raises(NotFoundError, match="absent"):
        client.datasets.get("absent")


@pytest.mark.parametrize("name", ["../traces", "..", "", "latest?limit=1", "a#b"])
def test_a_name_never_leads_to_another_route(client, name):
    with pytest.raises(GoldtraceError) as raised:
        client.runs.get(name)
    assert "as this release knows it" not in str(raised.value)


def test_fields_of_a_newer_server_are_skipped():
    status = replying({"spans": 2, "traces": 1, "lag": 0, "new": True}).operations.status()
    assert status.traces == 1


def test_a_reply_of_another_shape_is_explained():
    with pytest.raises(GoldtraceError, match="GOLDTRACE_URL"):
        replying({"hello": "world"}).operations.status()


def test_a_given_url_comes_before_the_home():
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(UnavailableError, match=url), connect(url) as client:
        client.datasets.list()
