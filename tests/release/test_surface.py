import pytest

from tests.docs.pages import Page
from tests.release.surface import current_surface, promised_surface, shown


@pytest.fixture(scope="module")
def surface():
    return current_surface()


def test_nothing_that_the_manual_has_shown_is_gone(surface):
    gone = sorted(promised_surface() - surface)
    assert not gone, "Programs rely on these, so keep them working:\n" + "\n".join(gone)


def test_only_what_a_page_shows_becomes_a_promise(surface):
    page = Page("docs/page.md", "Call `init(project=)`, and set `max_cost`. See goldtrace.kind.")
    lines = shown(surface, [page])
    assert {line for line in lines if line.startswith(("python goldtrace.init", "span"))} == {
        "python goldtrace.init",
        "python goldtrace.init(project=None) by name",
    }
    assert {line.partition(":")[0] for line in lines if line.startswith("suite Suite.")} == {
        "suite Suite.max_cost"
    }
