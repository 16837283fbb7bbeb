import pytest
from playwright.sync_api import expect

from goldtrace_replay.runs.run_push import push_run
from goldtrace_schemas.run import Entry
from tests.replay.comparing.runs import stored
from tests.web.browsing import too_wide

pytestmark = pytest.mark.browser


def test_from_a_run_to_its_comparison_and_to_the_changes_between_two(page):
    runs = [
        stored("compared-good", "+" * 60),
        stored("compared-cheap", "-" + "+" * 59, cost=0.001),
        stored("compared-wrong", "-" * 60, verdict="block", cost=0.0001),
    ]
    for run in runs:
        run.entry = Entry(name=f"<i>{run.id}", runs=[each.id for each in runs])
        push_run(run)

    page.goto("/runs/compared-wrong")
    page.get_by_role("link", name="All 3 candidates").click()
    expect(page.locator("h1")).to_contain_text("Recommended: <i>compared-cheap, the cheapest")
    expect(page.locator(".scatter .point")).to_have_count(3)
    page.get_by_role("link", name="Best").click()
    page.get_by_role("link", name="Next").click()
    expect(page.locator("h1")).to_contain_text("Recommended: <i>compared-good")
    expect(page.locator(".case")).to_have_count(10)
    page.set_viewport_size({"width": 375, "height": 700})
    assert too_wide(page) == []

    page.goto("/runs")
    for run in runs[:2]:
        page.get_by_label(f"Tick run {run.id}").check()
    page.get_by_role("button", name="Show changes").click()
    expect(page.locator("h1")).to_contain_text("1 broken, 0 fixed")
    assert too_wide(page) == []
    page.get_by_role("link", name="Swap the two").click()
    expect(page.locator("h1")).to_contain_text("0 broken, 1 fixed")

    page.goto("/runs")
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("main")).to_contain_text("Tick from 2 to 50 runs")
