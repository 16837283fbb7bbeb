"""The collector's settings. Each is also the variable GOLDTRACE_<NAME>."""

from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from pydantic import Field, HttpUrl, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from goldtrace_collector.log.kafka.settings import KafkaSettings
from goldtrace_collector.store.server import ClickHouseSettings
from goldtrace_schemas.errors import GoldtraceError, describe_invalid
from goldtrace_schemas.home import home_path

DEFAULT_PORT = 4318


class Role(StrEnum):
    ALL = "all"
    RECEIVER = "receiver"
    PROJECTOR = "projector"
    API = "api"


class Settings(KafkaSettings, ClickHouseSettings, BaseSettings):
    model_config = SettingsConfigDict(env_prefix="GOLDTRACE_", env_ignore_empty=True)

    home: Path = Field(default_factory=home_path)
    role: Role = Role.ALL
    host: str = "127.0.0.1"
    port: int = Field(DEFAULT_PORT, ge=0, le=65535)
    grpc: bool = True
    grpc_port: int | None = Field(None, ge=0, le=65535)
    max_request_mib: int = Field(64, ge=1, le=1024)
    max_in_flight_mib: int = Field(256, ge=1)
    max_unreadable_run: int = Field(10, ge=1)
    accept_lost_log: bool = False
    retention_days: int | None = Field(None, ge=1)
    canary_webhook: HttpUrl | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.role is not Role.ALL and self.needs_home:
            raise ValueError(
                f"the role {self.role} shares its log and store with other processes, "
                "so it needs both --kafka and --clickhouse"
            )
        if self.max_in_flight_mib < 2 * self.max_request_mib:
            raise ValueError(
                "GOLDTRACE_MAX_IN_FLIGHT_MIB must be at least twice GOLDTRACE_MAX_REQUEST_MIB"
            )
        return self

    @property
    def needs_home(self) -> bool:
        """Whether the log or the store lies in the home, which one process holds at a time."""
        return not (self.kafka and self.clickhouse)

    def plays(self, role: Role) -> bool:
        return self.role in (Role.ALL, role)


def load_settings(**given: Any) -> Settings:
    """The environment's settings, overridden by the given ones that are not None."""
    try:
        return Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        raise GoldtraceError(
            f"Check the options and GOLDTRACE_* variables: {describe_invalid(error)}."
        ) from error
    except SettingsError as error:
        raise GoldtraceError(f"Check the GOLDTRACE_* variables: {error}.") from error
