import pytest

from tests.support.server import local


@pytest.fixture
def collector(home, monkeypatch):
    monkeypatch.setattr("goldtrace_collector.canaries.statistics.observations.SETTLE_SECONDS", 0)
    with local(home) as opened:
        yield opened
