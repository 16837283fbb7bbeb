"""No container runs in these tests; they keep deploy/ in step with the code."""

from pathlib import Path

import yaml

from goldtrace_collector.settings import load_settings
from goldtrace_collector.store.server import address

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "deploy" / "compose.yaml").read_text())["services"]


def test_compose_names_its_own_kafka_and_clickhouse(monkeypatch):
    for name, value in SERVICES["goldtrace"]["environment"].items():
        monkeypatch.setenv(name, value)
    settings = load_settings()
    listener = SERVICES["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    login = SERVICES["clickhouse"]["environment"]
    assert listener == f"PLAINTEXT://{settings.kafka}"
    assert address(settings) == "http://clickhouse:8123/goldtrace"
    assert settings.clickhouse_username == login["CLICKHOUSE_USER"]
    assert settings.clickhouse_password.get_secret_value() == login["CLICKHOUSE_PASSWORD"]


def test_compose_has_no_default_secret_and_no_public_port():
    for service in SERVICES.values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        for name, value in service["environment"].items():
            if name.endswith(("PASSWORD", "KEY")):
                assert value.startswith("${") and ":?" in value
