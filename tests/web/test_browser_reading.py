"""Reading conversations and long traces, and finding them."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.curation.spans import workflow_spans
from tests.support.cli import invoke
from tests.support.spans import trace_spans
from tests.web.browsing import ingest, known_as, press, push, too_wide
from tests.web.chats import PIXEL, assistant, called, turn_spans, user

pytestmark = [pytest.mark.browser, pytest.mark.long]

BOOKING = {"flight": "HAT136", "bags": 3, "insured": False, "passengers": [{"name": "Mia"}]}


def import_log(server, folder, *lines):
    (folder / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert invoke("traces", "import", folder / "log.jsonl").exit_code == 0
    server.settle()


def test_a_conversation_and_a_user_read_oldest_first_with_links_between_turns(
    page, server, tmp_path
):
    labels = {"session_id": "a/b?", "user_id": "reader"}
    import_log(
        server,
        tmp_path,
        *({"input": f"Ask {n}", "output": f"Say {n}", **labels} for n in (1, 2, 3)),
    )
    said = ["Ask 1", "Say 1", "Ask 2", "Say 2", "Ask 3", "Say 3"]
    page.goto("/traces?user=reader")
    page.get_by_role("link", name="Ask 2").click()
    page.get_by_role("link", name="Next turn").click()
    expect(page.locator("#input")).to_contain_text("Ask 3")
    page.get_by_text("1 earlier turn").click()
    expect(page.locator(".message .text")).to_have_text(said)
    page.get_by_role("link", name="a/b?").click()
    expect(page.locator("#turns .message .text")).to_have_text(said)
    page.get_by_role("link", name="reader").click()
    expect(page.locator(".divider")).to_contain_text("Conversation a/b?")
    expect(page.locator("#turns .message .text")).to_have_text(said)


def test_a_logged_chat_shows_every_message_call_and_image_and_the_rest_opens_in_place(
    page, server, tmp_path
):
    parts = [
        {"type": "text", "text": "My ticket"},
        {"type": "image_url", "image_url": {"url": PIXEL}},
    ]
    remote = {"type": "image_url", "image_url": {"url": "https://pictures.example/a.png"}}
    messages = [(user if n % 2 == 0 else assistant)(f"Message {n}") for n in range(60)]
    messages += [
        user([*parts, remote]) | {"name": "mia"},
        *called("read", {}, "x" * 30_000 + "END"),
    ]
    import_log(server, tmp_path, {"messages": messages, "output": "Read", "session_id": "logged"})
    [trace] = server.api.get("/traces", conversation="logged")["traces"]
    for address in (f"/traces/{trace['trace_id']}", "/conversation?id=logged"):
        page.goto(address)
        expect(page.locator(".message")).to_have_count(62)
        page.locator("img.picture").scroll_into_view_if_needed()
        expect(page.locator("img.picture")).to_have_js_property("naturalWidth", 1)
        expect(page.get_by_role("link", name="pictures.example")).to_be_visible()
        page.locator(".call summary").click()
        expect(page.locator(".call")).not_to_contain_text("END")
        page.get_by_role("button", name="Show more").click()
        expect(page.locator(".call")).to_contain_text("xEND")


def test_a_long_conversation_arrives_whole_and_fits_a_phone(page, server):
    said = []
    for n in range(100):
        said += [user(f"Ask {n}"), *called("find", {"n": n}, {"found": n}), assistant(f"Say {n}")]
    ids = ingest(server, *turn_spans(said, "long", workflow="long"))
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"/conversation?id=long#turn-{ids[-1]}")
    expect(page.get_by_text("Say 99")).to_be_in_viewport()
    expect(page.locator(".message")).to_have_count(200)
    expect(page.locator(".call")).to_have_count(100)
    assert not too_wide(page)


def test_a_wrong_booking_is_corrected_in_a_form_and_promoted_with_its_conversation(page, server):
    said = [user("Book HAT136"), assistant("Sure?"), user("yes")]
    said += [
        *called("book_seat", BOOKING, {"id": 7}),
        assistant("Booked"),
        user("Bye"),
        assistant("Bye"),
    ]
    ingest(server, *turn_spans(said, "booking", workflow="booking"))
    known_as(page, "lead")
    page.goto("/conversation?id=booking")
    for key in "jje":
        press(page, key)
    page.get_by_label("bags", exact=True).fill("two")
    push(page, "Save Ctrl")
    expect(page.get_by_label("bags", exact=True)).to_be_focused()
    page.get_by_label("bags", exact=True).fill("2")
    page.get_by_label("insured", exact=True).check()
    push(page, "Add to passengers")
    page.keyboard.type("Li")
    page.reload()
    expect(page.get_by_label("bags", exact=True)).to_have_value("2")
    page.locator("#review-all").get_by_label("Tags").fill("whole")
    push(page, "Approve all")
    expect(page.locator(".turn > footer .badge")).to_have_text(
        ["approved", "corrected", "approved"]
    )
    push(page, "Promote p")
    push(page, "Promote as booking@1")
    expect(page.get_by_text("Made booking@1: 3 added")).to_be_visible()

    def corrected():
        stored = [each["case"] for each in server.api.get("/datasets/booking/cases")["cases"]]
        assert all("whole" in case["tags"] for case in stored)
        return next(case for case in stored if case["review"]["verdict"] == "corrected")

    right = BOOKING | {"bags": 2, "insured": True, "passengers": [{"name": "Mia"}, {"name": "Li"}]}
    assert corrected()["expected_actions"] == [{"name": "book_seat", "arguments": right}]
    page.goto(f"/datasets/booking/case?id={corrected()['id']}")
    push(page, "Remove the action book_seat")
    expect(page.get_by_text("It must write nothing")).to_be_visible()
    page.get_by_role("button", name="Save as version 2").click()
    expect(page.get_by_text("Made booking@2")).to_be_visible()
    assert corrected()["expected_actions"] == []


def test_a_typed_start_replaces_the_period_and_a_chosen_period_replaces_the_start(page, server):
    old = trace_spans(901, start_ns=time.time_ns() - 3 * 86_400 * 10**9, version="aged")
    ingest(server, old)
    page.goto("/traces?version=aged&period=7d")
    expect(page.locator("a.row")).to_have_count(1)
    page.get_by_text("More filters").click(position={"x": 20, "y": 5})
    page.get_by_label("From").fill(f"{datetime.now(UTC) - timedelta(hours=1):%Y-%m-%d %H:%M}")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No trace matches")).to_be_visible()
    expect(page.get_by_label("Period")).to_have_value("")
    page.wait_for_load_state()
    page.get_by_label("Period").select_option("7d")
    expect(page.locator("a.row")).to_have_count(1)


def test_the_error_chart_holds_every_error_and_leads_to_the_errors_alone(page, server):
    def sent(version, error=None):
        labels = {"goldtrace.version": version}
        return workflow_spans("Hi", workflow="charted", error=error, extra=labels)

    good = [sent(f"v{n}") for n in range(1, 7) for _ in range(10)]
    ingest(server, *good, *(sent("v7", "Boom") for _ in range(5)))
    page.goto("/?workflow=charted&period=30d")
    column = page.locator(".chart", has_text="Error rate").locator(".column").last
    assert "Other: 33.3%" in column.get_attribute("data-readout")
    column.click()
    expect(page.locator("tbody .badge")).to_have_text(["error"] * 5)
