import pytest

from tests.docs.command_reference import PAGE, RENEW, render


@pytest.mark.parametrize("columns", ["40", "200"])
def test_the_page_is_current_at_any_terminal_width(columns, monkeypatch):
    monkeypatch.setenv("COLUMNS", columns)
    assert PAGE.read_text(encoding="utf-8") == render(), f"The page is stale. Run: {RENEW}"
