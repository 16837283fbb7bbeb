"""How to reach Kafka. Importing this does not load the Kafka client."""

from typing import Literal, Self

from pydantic import BaseModel, Field, FilePath, SecretStr, field_validator, model_validator


class KafkaSettings(BaseModel):
    kafka: str | None = None
    kafka_topic_prefix: str = Field("goldtrace", pattern=r"^[A-Za-z0-9._-]{1,200}$")
    # These two apply when the topics are created.
    kafka_partitions: int = Field(6, ge=1, le=1000)
    kafka_replication: int | None = Field(None, ge=1)
    # How long a dead projector keeps its partitions, in seconds.
    kafka_session_timeout: float = Field(10, ge=1, le=300)
    kafka_tls: bool = False
    kafka_ca_file: FilePath | None = None
    kafka_cert_file: FilePath | None = None
    kafka_key_file: FilePath | None = None
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None

    @field_validator("kafka")
    @classmethod
    def _hosts_and_ports(cls, given: str | None) -> str | None:
        brokers = (given or "").replace(",", " ").split()
        for broker in brokers:
            host, _, port = broker.rpartition(":")
            if not host or "/" in host or not port.isdecimal() or not 0 < int(port) < 65536:
                raise ValueError("list the brokers as host:port, separated by commas")
        return ",".join(brokers) or None

    @model_validator(mode="after")
    def _whole_kafka_credentials(self) -> Self:
        sasl = (self.kafka_sasl_mechanism, self.kafka_username, self.kafka_password)
        if any(sasl) and not all(sasl):
            raise ValueError(
                "SASL needs all of GOLDTRACE_KAFKA_SASL_MECHANISM, GOLDTRACE_KAFKA_USERNAME "
                "and GOLDTRACE_KAFKA_PASSWORD"
            )
        if self.kafka_key_file and not self.kafka_cert_file:
            raise ValueError("GOLDTRACE_KAFKA_KEY_FILE needs GOLDTRACE_KAFKA_CERT_FILE")
        return self
