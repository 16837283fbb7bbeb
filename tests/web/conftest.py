import shutil

import pytest

from tests.support.requirements import missing
from tests.support.server import Server
from tests.web.browsing import QUIET, watched_page


@pytest.fixture(scope="package")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("Chromium is not on PATH; on Debian, `apt-get install chromium`.")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield launched
        launched.close()


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory):
    """Shared, so each test keeps to a workflow, dataset and reviewer of its own."""
    with Server(tmp_path_factory.mktemp("served")) as started:
        yield started


@pytest.fixture
def page(browser, server, monkeypatch):
    monkeypatch.setenv("GOLDTRACE_URL", server.url)
    with watched_page(browser, server.url) as opened:
        yield opened
