import gc
import os

import pytest
from hypothesis import settings

# Else each of the many processes that load numpy starts a pool of spinning threads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

SHARING_SERVERS = ("docs", "operations", "web")
SLOW = (*SHARING_SERVERS, "e2e", "release")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a server go to one worker. The slow start first, so workers end together."""

    def folder(item):
        return item.nodeid.removeprefix("tests/").partition("/")[0]

    items.sort(key=lambda item: folder(item) not in SLOW)
    for item in items:
        group = folder(item) if folder(item) in SHARING_SERVERS else item.module.__name__
        item.add_marker(pytest.mark.xdist_group(group))


def pytest_collection_finish():
    """Else every full collection walks all the modules that the tests import."""
    gc.freeze()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has a home of its own, and sees no setting or key of the person running it."""
    for name in list(os.environ):
        if name.startswith(("GOLDTRACE_", "OPENAI_", "OTEL_")) and "_TEST_" not in name:
            monkeypatch.delenv(name)
    monkeypatch.setenv("GOLDTRACE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def real_model():
    from tests.support.local_model import serving_model

    with serving_model() as model:
        yield model
