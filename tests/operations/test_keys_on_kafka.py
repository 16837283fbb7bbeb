import pytest

from tests.access.clients import stranger
from tests.operations.deployment import as_env
from tests.support.cli import invoke, invoke_json
from tests.support.server import local

pytestmark = pytest.mark.kafka


def test_the_credentials_alone_make_and_revoke_keys_beside_a_server(
    kafka_settings, clickhouse, tmp_path, monkeypatch
):
    settings = kafka_settings | clickhouse
    for name, value in as_env(settings).items():
        monkeypatch.setenv(name, value)
    made = invoke_json("keys", "create", "--scope", "read")
    with local(tmp_path / "server", **settings) as collector:
        http = stranger(collector.http.app, made["key"])
        assert stranger(http.app).get("/api/v1/status").status_code == 401
        assert http.get("/api/v1/status").status_code == 200
        assert invoke("keys", "revoke", made["id"]).exit_code == 0
        assert http.get("/api/v1/status").status_code == 401
