import pytest

from tests.support.providers import StandIn


@pytest.fixture(scope="module")
def shared_provider():
    with StandIn() as stand_in:
        yield stand_in


@pytest.fixture
def provider(shared_provider, monkeypatch):
    for name, value in shared_provider.environment().items():
        monkeypatch.setenv(name, value)
    shared_provider.script = lambda asked: "Hello"
    shared_provider.asked.clear()
    return shared_provider
