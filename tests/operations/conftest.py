from tests.support.clickhouse_front import clickhouse, clickhouse_front
from tests.support.kafka import broker, kafka_settings

__all__ = ["broker", "clickhouse", "clickhouse_front", "kafka_settings"]
