import json

import pytest
from playwright.sync_api import expect

from goldtrace_replay.running.runner import replay
from goldtrace_replay.runs.run_push import push_run
from goldtrace_replay.suite import load_suite
from tests.curation.spans import workflow_spans
from tests.support.cli import invoke_json
from tests.support.server import Server, wait_until
from tests.web.browsing import edit_as_json, ingest, known_as, press, watched_page

pytestmark = pytest.mark.browser

BEYOND_A_FLOAT = 2**53 + 1

APP = """
import goldtrace

@goldtrace.workflow(version="v2")
def answer(text):
    return {"label": "yes", "tone": "warm"}
"""


def offered(page):
    return page.locator("#offer #input .text")


def test_from_a_trace_through_review_and_promotion_to_a_signed_off_run(page, server, tmp_path):
    inputs = ["Where is my parcel?", "Cancel my subscription", "请问怎么开发票？", "A broken lamp"]
    output = {"label": "yes", "tone": "curt"}
    ingest(server, *(workflow_spans(text, output, workflow="shop") for text in inputs))

    page.goto("/traces")
    press(page, "/")
    page.keyboard.type("parcel")
    page.keyboard.press("Enter")
    page.wait_for_url("/traces?search=parcel")
    press(page, "j")
    page.keyboard.press("Enter")
    page.wait_for_url("/traces/*")
    expect(page.locator("#input")).to_contain_text(inputs[0])
    press(page, "!")
    page.keyboard.press("a")
    expect(page.get_by_label("Your name")).to_be_focused()
    page.keyboard.type("first reviewer\n")
    expect(page.locator(".reviews")).to_contain_text("first reviewer approved")

    page.goto("/review?workflow=shop")
    expect(page.locator("#reason")).not_to_be_empty()
    mistaken = offered(page).inner_text()
    press(page, "r")
    expect(offered(page)).not_to_have_text(mistaken)
    press(page, "u")
    expect(offered(page)).to_have_text(mistaken)
    press(page, "t")
    page.keyboard.type("rare, asked twice\n")
    edit_as_json(page)
    press(page, "e")
    page.keyboard.press("Control+a")
    page.keyboard.type('{"label": "yes"')
    press(page, "Control+Enter")
    expect(page.locator("#toast")).to_contain_text("not valid JSON")
    page.keyboard.type(f', "order": {BEYOND_A_FLOAT}}}')
    press(page, "Control+Enter")
    skipped = offered(page).inner_text()
    press(page, "s")
    press(page, "r")
    expect(page.get_by_text("Nothing new is left to review")).to_be_visible()
    expect(page.locator("#review-counts")).to_contain_text("Corrected 1")

    press(page, "p")
    expect(page.get_by_role("button", name="Promote as shop@1")).to_be_enabled()
    page.keyboard.press("Enter")
    expect(page.get_by_text("Made shop@1: 2 added")).to_be_visible()
    stored = server.api.get("/datasets/shop/cases")["cases"]
    cases = {each["case"]["input"]: each["case"] for each in stored}
    assert cases.keys() == {inputs[0], mistaken} and skipped not in cases
    assert cases[inputs[0]]["critical"]
    assert cases[mistaken]["expected"] == {"label": "yes", "order": BEYOND_A_FLOAT}
    assert cases[mistaken]["tags"] == ["rare", "asked twice", "regression"]

    (tmp_path / "app.py").write_text(APP)
    suite = {
        "dataset": "shop@1",
        "candidate": "app:answer",
        "sign_off": "server",
        "evaluators": {"golden": {"type": "equals", "path": "label"}},
        "gate": {"golden": {"min": "90%"}},
    }
    (tmp_path / "goldtrace.yaml").write_text(json.dumps(suite))
    push_run(replay(load_suite(tmp_path / "goldtrace.yaml")))

    page.get_by_role("link", name="Runs").click()
    page.locator("tr", has_text="shop@1").get_by_role("link").click()
    expect(page.get_by_role("heading", name="UNDECIDED")).to_be_visible()
    page.get_by_role("link", name="Grade the critical cases").click()
    expect(page.locator(".case mark")).to_have_text(["curt", "warm"])
    page.get_by_role("button", name="Reject").click()
    expect(page.locator("#standing")).to_contain_text("A reviewer rejected")
    page.get_by_label("Note").fill("Warmer is fine")
    page.get_by_role("button", name="Sign off").click()
    expect(page.locator("#standing")).to_contain_text("Reviewers signed off 1 critical case")
    expect(page.locator(".case")).to_contain_text("Warmer is fine")

    with page.expect_download() as download:
        page.get_by_role("link", name="Export sign-offs").click()
    download.value.save_as(tmp_path / "sign-offs.json")
    (tmp_path / "goldtrace.yaml").write_text(json.dumps(suite | {"sign_off": "sign-offs.json"}))
    assert not replay(load_suite(tmp_path / "goldtrace.yaml")).undecided


def test_undo_brings_back_what_was_typed_and_keys_wait_for_the_next_trace(page, server):
    inputs = ["My invoice is wrong", "Do you ship to Norway?"]
    ingest(server, *(workflow_spans(text, workflow="typed") for text in inputs))
    known_as(page, "typist")
    page.goto("/review?workflow=typed")
    first, answer = offered(page).inner_text(), page.get_by_label("Expected output")
    answer.fill("A long answer")
    press(page, "Escape")
    for leaving in ("s", "r"):
        press(page, leaving)
        expect(offered(page)).not_to_have_text(first)
        expect(answer).not_to_have_value("A long answer")
        press(page, "u")
        expect(offered(page)).to_have_text(first)
        expect(answer).to_have_value("A long answer")

    held = []
    page.route("**/queue/skip", lambda route: held.append(route))
    page.keyboard.press("s")
    # Playwright runs handlers only during a call to it.
    wait_until(lambda: page.title() and held, "the skip to be sent")
    page.keyboard.press("e")
    assert page.evaluate("document.activeElement.tagName") == "BODY"
    held[0].continue_()


def test_a_second_review_starts_from_the_reviewers_own_first(page, server):
    [trace_id] = ingest(server, workflow_spans("Twice", {"label": "no"}, workflow="twice"))
    first = {"expected": "007", "tags": ["rare", "odd"], "note": "Checked", "critical": True}
    given = {"trace_ids": [trace_id], "verdict": "corrected"}
    server.api.post("/reviews", given | first | {"reviewer": "again"})
    server.api.post("/reviews", given | {"reviewer": "other", "expected": "007", "note": "Theirs"})
    known_as(page, "again")
    page.goto(f"/traces/{trace_id}")
    expect(page.get_by_label("Note")).to_have_value("Checked")
    page.get_by_label("Expected behaviour").fill("Gives the code")
    press(page, "Control+Enter")
    second = server.api.get(f"/reviews/{trace_id}")["reviews"][-1]
    assert second == second | first | {"expected_behavior": "Gives the code", "reviewer": "again"}


def test_two_reviewers_get_different_traces_and_can_settle_a_dispute(page, browser, server):
    inputs = ["I forgot my password", "We need a wholesale quote"]
    ingest(server, *(workflow_spans(text, workflow="pair") for text in inputs))
    known_as(page, "one")
    page.goto("/review?workflow=pair")
    mine = offered(page).inner_text()
    address = page.locator("#offer .meta a").first.get_attribute("href")
    with watched_page(browser, server.url) as other:
        known_as(other, "two")
        other.goto("/review?workflow=pair")
        assert {mine, offered(other).inner_text()} == set(inputs)
        other.goto(address)
        press(other, "e")
        other.keyboard.press("Control+a")
        other.keyboard.type("007")
        press(other, "Control+Enter")

    press(page, "a")
    expect(page.locator("#toast")).to_contain_text("another reviewer disagrees")
    page.get_by_role("link", name="Disputed").click()
    page.get_by_role("link", name=mine).click()
    page.locator(".reviews article", has_text="two corrected").get_by_role("button").click()
    expect(page.locator(".reviews")).to_contain_text("Reviews corrected")
    reviews = server.api.get(address.replace("traces", "reviews"))["reviews"]
    assert [(each["reviewer"], each["expected"]) for each in reviews if each["counts"]] == [
        ("one", "007")
    ]


def test_editing_and_removing_a_case_make_versions_that_can_be_compared(page, server):
    cases = [
        {"id": "a/1?", "input": "two\r\nlines", "expected": "Old answer", "tags": ["x, y"]},
        {"id": "b", "input": "Unwanted"},
    ]
    server.http.post("/api/v1/datasets/edited/import", content="\n".join(map(json.dumps, cases)))
    known_as(page, "editor")
    page.goto("/datasets/edited")
    page.get_by_role("link", name="two lines").click()
    page.get_by_label("Expected output").fill("New answer")
    page.get_by_role("button", name="Save as version 2").click()
    expect(page.locator("mark")).to_have_text(["Old", "New"])
    [edited] = server.api.get("/datasets/edited/cases", id="a/1?")["cases"]
    assert edited["case"] | cases[0] | {"expected": "New answer"} == edited["case"]

    page.goto("/datasets/edited/case?id=b")
    page.get_by_role("button", name="Remove this case").click()
    expect(page.get_by_text("Made edited@3")).to_be_visible()
    page.get_by_label("The version to compare with").select_option("edited@1")
    page.wait_for_url("**/diff?against=edited%401")
    expect(page.locator(".case .badge")).to_have_text(["changed", "removed"])


def test_a_canary_is_promoted_and_rolled_back_by_hand(page, server):
    server.api.post("/canaries/by-hand/start", {"force": True, "version": "v2"})
    page.goto("/canaries")
    page.get_by_role("link", name="by-hand").click()
    page.get_by_role("button", name="Promote").click()
    expect(page.locator("h1")).to_contain_text("promoted")
    page.get_by_role("button", name="Roll back").click()
    expect(page.locator("h1")).to_contain_text("rolled back")
    assert server.api.get("/canaries/by-hand")["share"] == 0


def test_with_keys_on_the_app_signs_in_keeps_to_the_key_s_scope_and_signs_out(browser, home):
    with Server(home) as server, watched_page(browser, server.url) as page:
        ingest(server, workflow_spans("Only for the team"))
        server.http.post("/api/v1/datasets/kept/import", content='{"id": "c", "input": "Hi"}')
        server.api.post("/canaries/live/start", {"force": True, "version": "v2"})
        secret = invoke_json("keys", "create", "--scope", "read")["key"]
        known_as(page, "viewer")
        page.goto("/traces?workflow=support")
        page.get_by_label("Key").fill("not a key")
        page.keyboard.press("Enter")
        expect(page.locator("#toast.fail")).to_be_visible()
        page.get_by_label("Key").fill(secret)
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Only for the team").click()
        page.wait_for_url("/traces/*")
        expect(page.locator(".read-only")).to_contain_text("the write scope")
        address = page.url
        for elsewhere in ("/datasets/kept/case?id=c", "/canaries/live", "/review", address):
            page.goto(elsewhere)
            assert page.locator("main button").count() == 0, elsewhere
            assert "has stopped" not in page.content()

        # The cookie is not sent along with a link from elsewhere.
        page.goto(f"data:text/html,<a href={address}>A link in a chat</a>")
        page.get_by_role("link").click()
        page.get_by_role("button", name="default · viewer read only").click()
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_without_keys_the_project_is_chosen_in_the_app(page):
    page.goto("/runs")
    page.get_by_role("button", name="default").click()
    page.get_by_label("Project").fill("untouched")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="untouched")).to_be_visible()
    expect(page.locator(".empty pre")).to_contain_text('project="untouched"')
