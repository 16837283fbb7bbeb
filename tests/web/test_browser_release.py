import pytest
from playwright.sync_api import expect

from goldtrace_replay.runs.run_push import push_run
from tests.support.runs import make_run
from tests.web.browsing import known_as, push

pytestmark = pytest.mark.browser


def start(server, name, version):
    return server.api.post(f"/canaries/{name}/start", {"force": True, "version": version})


def states(server, name):
    listed = server.api.get("/canaries")["canaries"]
    return {each["version"]: each["state"] for each in listed if each["name"] == name}


def test_roll_back_acts_on_the_promoted_canary_shown_though_a_later_one_runs(page, server):
    start(server, "earlier", "v2")
    page.goto("/canaries/earlier")
    push(page, "Promote")
    start(server, "earlier", "v3")
    push(page, "Roll back")
    expect(page.locator("h1")).to_contain_text("earlier v2 rolled back")
    assert states(server, "earlier") == {"v2": "rolled_back", "v3": "running"}

    page.goto("/canaries")
    page.get_by_role("link", name="earlier v2").click()
    expect(page.locator("tbody .badge")).to_have_text(
        ["rolled back", "promoted", "running", "running"]
    )
    page.get_by_role("link", name="earlier v3").first.click()
    expect(page.locator("h1")).to_contain_text("earlier v3 running")


def test_promote_on_an_outdated_page_is_refused_with_the_reason(page, server):
    start(server, "outdated", "v2")
    page.goto("/canaries/outdated")
    server.api.post("/canaries/outdated/rollback")
    start(server, "outdated", "v3")
    page.get_by_role("button", name="Promote").click()
    expect(page.get_by_role("status").first).to_contain_text("already rolled back")
    assert states(server, "outdated") == {"v2": "rolled_back", "v3": "running"}


def test_a_rejection_shows_on_a_passing_run_and_its_note_outlasts_an_approval(
    page, server, tmp_path
):
    run = make_run(tmp_path, ["a rejected answer"], critical=True)
    push_run(run)
    known_as(page, "Release owner")
    page.goto(f"/runs/{run.id}?show=critical")
    page.get_by_label("Note").fill("Promises a refund")
    push(page, "Reject")
    expect(page.locator("#standing")).to_contain_text("Release owner rejected the case c0")
    push(page, "Sign off")
    expect(page.locator("#standing")).not_to_contain_text("rejected")
    expect(page.locator(".replaced")).to_contain_text("Promises a refund")
