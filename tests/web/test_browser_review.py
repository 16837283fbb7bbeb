"""Nothing that a reviewer typed, ticked or decided is lost."""

import pytest
from playwright.sync_api import expect

from tests.curation.spans import workflow_spans
from tests.support.server import wait_until
from tests.web.browsing import edit_as_json, ingest, known_as, press, push, review, watched_page

pytestmark = [pytest.mark.browser, pytest.mark.long]


def opened(page, server, workflow, output="Done"):
    [trace_id] = ingest(server, workflow_spans("Hello", output, workflow=workflow))
    known_as(page, "A")
    page.goto(f"/traces/{trace_id}")
    return trace_id


def standing(server, trace_id):
    reviews = server.api.get(f"/reviews/{trace_id}")
    return reviews | {"last": reviews["reviews"][-1] if reviews["reviews"] else None}


def test_save_keeps_the_verdict_and_reject_rejects_a_corrected_trace(page, server):
    trace_id = opened(page, server, "saving")
    press(page, "a")
    page.get_by_label("Tags").fill("vip")
    press(page, "Control+Enter")
    page.get_by_label("Note").fill("Checked")
    push(page, "Save Ctrl")
    saved = standing(server, trace_id)
    assert (saved["status"], saved["tags"], saved["last"]["note"]) == (
        "approved",
        ["vip"],
        "Checked",
    )

    page.get_by_label("Expected output").fill("Better")
    push(page, "Save correction")
    page.reload()
    expect(page.get_by_label("Expected output")).to_have_value("Better")
    push(page, "Reject")
    saved = standing(server, trace_id)
    assert (saved["status"], saved["tags"], saved["last"]["note"]) == (
        "rejected",
        ["vip"],
        "Checked",
    )


def test_after_settling_the_form_shows_the_settled_answer(page, server):
    trace_id = opened(page, server, "settling")
    review(server, trace_id, "corrected", "A", expected="Of A")
    review(server, trace_id, "corrected", "B", expected="Of B")
    page.reload()
    expect(page.get_by_label("Expected output")).to_have_value("Of A")
    page.locator(".reviews article", has_text="B corrected").get_by_role("button").click()
    expect(page.get_by_label("Expected output")).to_have_value("Of B")
    page.get_by_label("Tags").fill("late")
    press(page, "Control+Enter")
    saved = standing(server, trace_id)
    assert (saved["status"], saved["last"]["expected"], saved["tags"]) == (
        "corrected",
        "Of B",
        ["late"],
    )


def test_a_draft_outlasts_a_reload_and_cannot_replace_a_review_unseen(page, server):
    trace_id = opened(page, server, "drafting")
    page.get_by_label("Expected output").fill("Typed here")
    page.get_by_label("Tags").fill("mine")
    page.get_by_label("Critical").check()
    review(server, trace_id, "corrected", "A", expected="From another tab", tags=["theirs"])
    page.reload()
    expect(page.get_by_text("You typed this earlier")).to_be_visible()
    push(page, "Save correction")
    expect(page.locator("#toast")).to_contain_text("A has corrected this trace since")
    expect(page.get_by_label("Expected output")).to_have_value("Typed here")
    push(page, "Save correction")
    saved = standing(server, trace_id)
    assert (saved["last"]["expected"], saved["critical"]) == ("Typed here", True)
    assert saved["tags"] == ["theirs", "mine"]
    page.get_by_label("Note").fill("Unwanted")
    page.reload()
    push(page, "Discard it")
    page.reload()
    expect(page.get_by_label("Note")).to_have_value("")


def test_an_object_is_corrected_field_by_field_and_never_becomes_text(page, server):
    trace_id = opened(page, server, "objects", {"label": "spam", "id": 2**53 + 1, "zip": "1"})
    edit_as_json(page).fill('"label": "lead"}')
    push(page, "Save correction")
    expect(page.locator("#toast")).to_contain_text("not valid JSON")
    assert standing(server, trace_id)["status"] == "unreviewed"
    page.reload()
    push(page, "Discard it")
    push(page, "Edit as fields")
    page.get_by_label("zip", exact=True).fill("007")
    press(page, "Control+Enter")
    expected = {"label": "spam", "id": 2**53 + 1, "zip": "007"}
    assert standing(server, trace_id)["last"]["expected"] == expected


def test_text_that_looks_like_broken_json_is_saved_only_after_a_warning(browser, server):
    with browser.new_page(base_url=server.url) as page:
        trace_id = opened(page, server, "fenced", '```json\n{"label": "spam"}\n```')
        asked = []
        page.on("dialog", lambda box: (asked.append(box.message), box.dismiss()))
        page.get_by_label("Expected output").fill('{"label": "lead"')
        push(page, "Save correction")
    assert "looks like broken JSON" in asked[0]
    assert standing(server, trace_id)["status"] == "unreviewed"


def test_the_second_editor_of_a_case_sees_the_first_s_change_and_keeps_their_text(page, server):
    server.http.post(
        "/api/v1/datasets/raced/import", content='{"id": "c", "input": "Hi", "expected": "Old"}'
    )
    known_as(page, "B")
    page.goto("/datasets/raced@1/case?id=c")
    page.get_by_label("Input").fill("")
    push(page, "Save as version 2")
    expect(page.locator("#toast")).to_contain_text("a case needs an input")
    page.get_by_label("Input").fill("Hi")
    page.get_by_label("Expected output").fill("Of B")
    server.api.post(
        "/datasets/raced/edit", {"id": "c", "changes": {"expected": "Of A"}, "author": "A"}
    )
    page.get_by_role("button", name="Save as version 2").click()
    expect(page.get_by_text("A has changed this case")).to_be_visible()
    expect(page.locator(".reading")).to_contain_text("Of A")
    expect(page.get_by_label("Expected output")).to_have_value("Of B")
    page.get_by_role("button", name="Save as version 3").click()
    expect(page.get_by_text("Made raced@3")).to_be_visible()


@pytest.mark.parametrize("gap_ms", [150, 400])
def test_a_double_click_approves_one_trace(page, server, gap_ms):
    inputs = ["Which gate does it leave from?", "May I bring a cello?"]
    ids = ingest(server, *(workflow_spans(text, workflow=f"double{gap_ms}") for text in inputs))
    known_as(page, "A")
    page.goto(f"/review?workflow=double{gap_ms}&repeats=true")
    page.get_by_role("button", name="Approve").wait_for()
    # The page's own timer spaces the clicks, so a loaded machine cannot stretch the gap.
    page.evaluate(
        """(gap) => new Promise((resolve) => {
            const click = () => document.querySelector("[data-key=a]")?.click();
            setTimeout(() => resolve(click()), gap);
            click();
        })""",
        gap_ms,
    )
    page.locator("body:not([aria-busy])").wait_for()
    assert sorted(standing(server, each)["status"] for each in ids) == ["approved", "unreviewed"]


def test_a_lease_lasts_while_any_tab_shows_the_trace(page, browser, server):
    ingest(server, workflow_spans("The only one", workflow="tabs"))
    second = page.context.new_page()
    for tab in (page, second):
        known_as(tab, "tabbed")
        tab.goto("/review?workflow=tabs")
        expect(tab.locator("#offer")).to_contain_text("The only one")

    # This waits until the server has heard that the second tab is leaving.
    second.evaluate("""() => new Promise((resolve) => {
        const real = fetch;
        window.fetch = (...given) => real(...given).finally(resolve);
        dispatchEvent(new Event("pagehide"));
    })""")
    with watched_page(browser, server.url) as other:
        known_as(other, "B")
        other.goto("/review?workflow=tabs")
        expect(other.get_by_text("Nothing new is left")).to_be_visible()
    page.goto("/traces")
    asked = {"reviewer": "B", "workflow": "tabs"}
    wait_until(lambda: server.api.post("/queue/next", asked)["offer"], "the lease to end")


def test_a_skipped_trace_is_listed_and_can_be_put_back(page, server):
    ingest(server, workflow_spans("Too hard for now", workflow="skipping"))
    known_as(page, "skipper")
    page.goto("/review?workflow=skipping")
    push(page, "Skip s")
    page.reload()
    expect(page.get_by_text("Nothing new is left")).to_be_visible()
    page.locator("#review-counts").get_by_role("link", name="Skipped").click()
    row = page.locator("tr", has_text="Too hard for now")
    row.get_by_role("button", name="Put back").click()
    expect(row).to_have_count(0)
    page.goto("/review?workflow=skipping")
    expect(page.locator("#offer")).to_contain_text("Too hard for now")
