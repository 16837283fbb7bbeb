import os

import pytest
from hypothesis import settings

# Else each of the many processes that load numpy starts a pool of spinning threads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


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
