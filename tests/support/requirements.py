import os
import socket

import pytest


def missing(reason):
    """Skips a test whose real part is not installed; in CI, where it must be, fails it."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
