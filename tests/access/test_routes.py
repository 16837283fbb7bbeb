"""Every route of the app, so that one added later is held to the same rules."""

import pytest

from tests.access.clients import OPEN, bearer, make_key, routes_of, stranger
from tests.support.server import local

TOO_WEAK = {
    "ingest": [["read"], ["read", "write"]],
    "read": [["ingest"]],
    "write": [["ingest"], ["read"], ["ingest", "read"]],
    "owner": [["ingest", "read", "write"]],
}


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with local(tmp_path_factory.mktemp("home")) as opened:
        make_key(opened, "read")
        yield opened


@pytest.fixture(scope="module")
def http(collector):
    with stranger(collector.http.app) as client:
        yield client


def answers(http, headers, needs=tuple(TOO_WEAK)):
    """Each status, with the routes that gave it."""
    found = {}
    for route in routes_of(http.app):
        if route.needs in needs:
            reply = http.request(route.method, route.url(), headers=headers, json={})
            found.setdefault(reply.status_code, []).append(str(route))
    return found


def assert_all(status, found):
    assert found.pop(status)
    assert found == {}


def test_the_open_routes_exist_and_need_no_key(http):
    assert {str(route) for route in routes_of(http.app)} >= OPEN
    found = answers(http, {}, [None])
    assert found.pop(401) == ["POST /api/v1/session"]  # for the key that its body lacks
    assert set(found) <= {200, 400, 404}


@pytest.mark.parametrize(
    "headers",
    [{}, bearer("sk-gt-00000000-" + "0" * 48), bearer("another-vendor"), {"Goldtrace-Owner": "x"}],
    ids=["missing", "unknown", "foreign", "not the owner"],
)
def test_no_good_key_is_refused(http, headers):
    assert_all(401, answers(http, headers))


def test_a_revoked_key_is_refused(collector, http):
    made = make_key(collector, "ingest", "read", "write")
    assert http.get("/api/v1/status", headers=bearer(made["key"])).is_success
    collector.api.delete(f"/keys/{made['id']}")
    assert_all(401, answers(http, bearer(made["key"])))


@pytest.mark.parametrize(
    ("need", "scopes"), [(need, scopes) for need, weak in TOO_WEAK.items() for scopes in weak]
)
def test_a_key_without_the_scope_is_refused(collector, http, need, scopes):
    assert_all(403, answers(http, bearer(make_key(collector, *scopes)["key"]), [need]))


def test_another_projects_key_is_refused(collector, http):
    key = make_key(collector, "ingest", "read", "write", project="other")["key"]
    assert_all(403, answers(http, bearer(key) | {"Goldtrace-Project": "default"}))


@pytest.mark.parametrize(
    ("need", "scope"),
    [("ingest", "ingest"), ("read", "read"), ("read", "write"), ("write", "write")],
)
def test_a_key_with_the_scope_is_let_in(collector, http, need, scope):
    found = answers(http, bearer(make_key(collector, scope)["key"]), [need])
    assert 200 in found
    assert {status: found[status] for status in found if status in (401, 403, 500)} == {}


def test_the_owner_is_let_in_whatever_key_is_in_the_environment(collector):
    found = answers(collector.http, bearer("sk-gt-lost"), ["owner"])
    assert set(found) == {200, 400, 404}


def test_another_origin_is_refused_even_with_a_key(collector, http):
    headers = bearer(make_key(collector, "ingest", "write")["key"])
    every = [None, *TOO_WEAK]
    assert_all(403, answers(http, headers | {"Origin": "https://example.com"}, every))


def test_a_key_learns_the_version_from_doctor_but_nothing_about_the_deployment(collector, http):
    report = http.get("/api/v1/doctor", headers=bearer(make_key(collector, "write")["key"])).json()
    assert report["version"]
    assert report["checks"] == []
    assert collector.api.get("/doctor")["checks"]
