"""The store's own tests, on the oldest engine that Goldtrace accepts, behind the HTTP front."""

import os
import subprocess
import sys
from contextlib import closing

import pytest

from goldtrace_collector.store.server import OLDEST_VERSION, ClickHouseSettings, connect_server
from tests.support.clickhouse_front import Front
from tests.support.environments import ROOT, bare_package

SUITE = [
    "tests/collector/ingest/test_projector.py",
    "tests/collector/ingest/test_large_traces.py",
    "tests/collector/ingest/test_shared_history.py",
    "tests/collector/test_trace_queries.py",
    "tests/collector/test_large_runs.py",
    "tests/collector/canaries/test_canaries.py",
    "tests/deletion/test_hiding.py",
    "tests/deletion/test_leftovers.py",
]


@pytest.mark.frameworks
def test_the_stores_suite_passes_on_the_oldest_engine(tmp_path):
    with closing(Front(tmp_path, chdb=bare_package("chdb==4.0.2"))) as front:
        front.start()
        with closing(connect_server(ClickHouseSettings(clickhouse=front.url))) as client:
            assert client.server_version.startswith("{}.{}.".format(*OLDEST_VERSION))
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "--tb=short", *SUITE],
            env=os.environ | {"GOLDTRACE_TEST_STORE_URL": front.url},
            cwd=ROOT,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stdout[-20_000:]
