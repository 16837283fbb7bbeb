import pytest

from tests.support.server import local


@pytest.fixture
def collector(home):
    with local(home) as opened:
        yield opened
