import pytest

from tests.release.surface import current_surface, promised_surface


@pytest.fixture(scope="module")
def surface():
    return current_surface()


def test_nothing_that_was_released_is_gone(surface):
    gone = sorted(promised_surface() - surface)
    assert not gone, "Programs rely on these, so keep them working:\n" + "\n".join(gone)


def test_nothing_becomes_public_by_accident(surface):
    new = sorted(surface - promised_surface())
    advice = "To keep these for good, run `python -m tests.release.surface`:\n"
    assert not new, advice + "\n".join(new)
