"""Sessions, and what a page from elsewhere can do, in the headers that browsers send."""

from datetime import timedelta

import pytest

from tests.access.clients import ORIGIN, make_key, routes_of, second_process, stranger
from tests.support.server import local

RELEASE = {"url": "/api/v1/queue/release", "json": {"reviewer": "first"}}
LINK = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "document"}
ELSEWHERE = {
    "another site": {"Origin": "https://example.com", "Sec-Fetch-Site": "cross-site"},
    "another port": {"Origin": "http://127.0.0.1:3000", "Sec-Fetch-Site": "same-site"},
    "an old browser": {"Origin": "http://127.0.0.1:3000"},
    "a sandbox or file": {"Origin": "null"},
    "a script tag": {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"},
    "a frame": LINK | {"Sec-Fetch-Dest": "iframe"},
}
REBOUND = {"Host": "example.com:4318", "Sec-Fetch-Site": "same-origin"}


class TestWithoutKeys:
    @pytest.fixture(scope="class")
    @classmethod
    def http(cls, tmp_path_factory):
        with local(tmp_path_factory.mktemp("home")) as opened, stranger(opened.http.app) as client:
            yield client

    @pytest.mark.parametrize(
        "headers",
        [*ELSEWHERE.values(), REBOUND, {"Host": "127.0.0.1.example.com"}],
        ids=[*ELSEWHERE, "rebound", "look-alike"],
    )
    def test_a_page_from_elsewhere_reaches_no_route(self, http, headers):
        replies = [http.request(r.method, r.url(), headers=headers) for r in routes_of(http.app)]
        assert {reply.status_code for reply in replies} == {403}

    @pytest.mark.parametrize(
        "host", ["127.0.0.1:1", "LocalHost", "[::1]:4318", "a.localhost", "host.docker.internal:1"]
    )
    def test_the_names_of_loopback(self, http, host):
        assert http.post(**RELEASE, headers={"Host": host, "Origin": f"http://{host}"}).is_success

    def test_a_link_can_be_followed_but_a_form_cannot_be_posted(self, http):
        assert http.get("/api/v1/status", headers=LINK).status_code == 200
        assert http.get("/api/v1/status", headers={"Sec-Fetch-Site": "none"}).status_code == 200
        assert http.post(**RELEASE, headers=LINK).status_code == 403

    def test_a_browser_chooses_its_project(self, http):
        def project(**headers):
            return http.get("/api/v1/session", headers=headers).json()["project"]

        assert http.post("/api/v1/session", json={"project": "a b"}).status_code == 400
        assert http.post("/api/v1/session", json={"project": "acme"}).is_success
        assert (project(), project(**{"Goldtrace-Project": "other"})) == ("acme", "other")
        assert http.delete("/api/v1/session").is_success
        assert project() == "default"


def signed_in(collector, *scopes):
    made = make_key(collector, *scopes, project="acme", name="reviewers")
    browser = stranger(collector.http.app)
    return made, browser, browser.post("/api/v1/session", json={"key": f" {made['key']}\n"})


def test_a_session_works_on_every_process_and_dies_with_its_key(collector):
    made, browser, reply = signed_in(collector, "write")
    cookie = reply.headers["set-cookie"]
    assert {"HttpOnly", "SameSite=strict"} <= set(cookie.split("; "))
    assert made["key"][-16:] not in cookie
    elsewhere = stranger(second_process(collector))
    elsewhere.cookies = browser.cookies
    who = {"project": "acme", "actor": "reviewers", "scopes": ["read", "write"]}
    assert elsewhere.get("/api/v1/session").json() == who
    assert elsewhere.get("/api/v1/keys").status_code == 403
    collector.api.delete(f"/keys/{made['id']}")
    assert elsewhere.get("/api/v1/session").status_code == 401


def test_signing_out_ends_a_copy_of_the_cookie_too(collector):
    _, browser, _ = signed_in(collector, "read")
    copy = {"Cookie": "; ".join(f"{name}={value}" for name, value in browser.cookies.items())}
    assert browser.post(**RELEASE).status_code == 403
    assert stranger(browser.app).get("/api/v1/status", headers=copy).is_success
    assert browser.delete("/api/v1/session").is_success
    assert not browser.cookies
    assert browser.get("/api/v1/status", headers=copy).status_code == 401


def test_a_session_expires(collector, monkeypatch):
    monkeypatch.setattr("goldtrace_collector.keys.keyring.SESSION_LIFETIME", timedelta(0))
    _, browser, reply = signed_in(collector, "read")
    assert reply.is_success
    assert browser.get("/api/v1/status").status_code == 401


def test_a_page_from_elsewhere_cannot_use_the_cookie(collector):
    _, browser, _ = signed_in(collector, "write")
    assert browser.post(**RELEASE, headers={"Origin": ORIGIN}).is_success
    for headers in (*ELSEWHERE.values(), LINK):
        assert browser.post(**RELEASE, headers=headers).status_code == 403


def test_signing_in_takes_a_key_that_reads(collector):
    _, browser, reply = signed_in(collector, "ingest")
    assert reply.status_code == 403
    for body in ({"key": "wrong"}, {"key": "\u2603"}, {"project": "acme"}):
        assert browser.post("/api/v1/session", json=body).status_code == 401
    assert not browser.cookies
    browser.cookies["goldtrace_project_4318"] = "acme"
    assert browser.get("/api/v1/status").status_code == 401


def test_with_keys_any_name_may_lead_here_through_a_tls_proxy(collector):
    browser = stranger(second_process(collector))
    headers = {"Host": "example.com", "Origin": "https://example.com"}
    assert browser.get("/healthz", headers=headers).status_code == 403
    body = {"key": make_key(collector, "read")["key"]}
    reply = browser.post("/api/v1/session", json=body, headers=headers)
    assert "Secure" in reply.headers["set-cookie"].split("; ")
