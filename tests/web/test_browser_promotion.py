"""The dialog that promotes: it shows what will happen, and then does that."""

import uuid

import pytest
from playwright.sync_api import expect

from tests.curation.spans import workflow_spans
from tests.web.browsing import ingest, known_as, push, review

pytestmark = [pytest.mark.browser, pytest.mark.long]


@pytest.fixture(autouse=True)
def own_project(page, server):
    """A promotion looks at every review of a project, so each test has a project to itself."""
    name = uuid.uuid4().hex
    server.http.headers["Goldtrace-Project"] = name
    page.request.post("/api/v1/session", data={"project": name})
    known_as(page, "A")
    yield
    del server.http.headers["Goldtrace-Project"]


def approved(server, text, **options):
    [trace_id] = ingest(server, workflow_spans(text, **options))
    review(server, trace_id, "approved")
    return trace_id


def open_dialog(page, address):
    page.goto(address)
    page.locator("header [data-open=promote]").click()
    return page.locator("#promote")


def confirm(page, version):
    page.get_by_role("button", name=f"Promote as {version}").click()
    expect(page.get_by_text(f"Made {version}")).to_be_visible()


def cases(server, name):
    return [each["case"] for each in server.api.get(f"/datasets/{name}/cases")["cases"]]


def test_unsaved_changes_are_pointed_out_and_can_be_saved_first(page, server):
    page.goto(f"/traces/{approved(server, 'Hello')}")
    page.get_by_label("Expected output").fill("Better")
    page.get_by_label("Tags").fill("vip")
    page.get_by_label("Critical").check()
    push(page, "Promote p")
    push(page, "Save them first")
    expect(page.locator("#preview")).to_contain_text("This trace. Corrected.")
    confirm(page, "support@1")
    [case] = cases(server, "support")
    assert (case["expected"], case["critical"], case["tags"][0]) == ("Better", True, "vip")


def test_an_unreviewed_trace_is_named_and_can_be_approved_there(page, server):
    [trace_id] = ingest(server, workflow_spans("Hello"))
    dialog = open_dialog(page, f"/traces/{trace_id}")
    expect(dialog).to_contain_text("This trace needs a verdict first")
    expect(page.locator("#confirm-promotion")).to_be_disabled()
    push(page, "Approve it")
    confirm(page, "support@1")


def test_the_workflow_comes_from_the_page_or_is_asked_for(page, server):
    server.http.post("/api/v1/datasets/leads/import", content='{"input": "Imported"}')
    approved(server, "Sum this up", workflow="summary")
    dialog = open_dialog(page, "/review?workflow=lead")
    expect(dialog.get_by_label("Workflows")).to_have_value("lead")
    expect(dialog).to_contain_text("1 left out")
    expect(page.locator("#confirm-promotion")).to_be_disabled()

    dialog = open_dialog(page, "/datasets/leads")
    expect(dialog).to_contain_text("come from the workflow 'summary'. Choose")
    expect(page.locator("#confirm-promotion")).to_be_disabled()
    push(page, "summary")
    expect(dialog).to_contain_text("From now on it takes traces of: summary")
    confirm(page, "leads@2")


def test_remembered_filters_are_shown_and_emptying_the_tag_drops_it(page, server):
    approved(server, "Tagged", tags=["vi"])
    server.api.post("/datasets/kept/promote", {"tag": "vi"})
    approved(server, "Untagged")
    dialog = open_dialog(page, "/datasets")
    expect(dialog.get_by_label("tag")).to_have_value("vi")
    expect(dialog.get_by_label("Workflows")).to_have_value("support")
    expect(dialog.locator(".plan")).to_contain_text(
        "takes those of the workflow 'support' with the tag vi"
    )
    dialog.get_by_label("tag").fill("")
    expect(dialog).to_contain_text("1 to add")

    approved(server, "Approved meanwhile")
    push(page, "Promote as kept@2")
    expect(page.locator("#toast")).to_contain_text("changed since the preview")
    expect(dialog).to_contain_text("2 to add")
    confirm(page, "kept@2")
    assert server.api.get("/datasets/kept")["selection"]["tag"] is None
