"""What the person who runs a server asks of it: its status, keys and dead letters."""

from datetime import datetime
from enum import StrEnum

from pydantic import Field

from goldtrace_schemas.model import Model


class Status(Model):
    spans: int = Field(description="Distinct ones that can be queried now.")
    traces: int
    lag: int = Field(description="Spans that were accepted and are not yet projected.")


class Scope(StrEnum):
    INGEST = "ingest"
    READ = "read"
    WRITE = "write"


class Key(Model):
    id: str
    name: str | None
    project: str
    scopes: list[Scope]
    created_at: datetime
    revoked_at: datetime | None = None


class NewKey(Key):
    key: str = Field(description="Only its hash is kept, so it cannot be shown again.")
    first: bool = Field(description="Whether this key is the one that turned keys on.")


class DeadLetter(Model):
    """Leaves out the event itself, which may hold any project's text."""

    id: str
    stream: str
    at: datetime
    bytes: int
    reason: str


class Retried(Model):
    projected: list[str]
    still_unreadable: dict[str, str]
