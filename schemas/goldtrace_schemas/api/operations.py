"""What the person who runs a server asks of it: its status, keys and dead letters."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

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


class Finding(Model):
    name: str
    status: Literal["ok", "warn", "fail"]
    detail: str


class Examination(Model):
    version: str = Field(description="The server's release.")
    checks: list[Finding]


class Backup(Model):
    path: str = Field(description="On the server's own disk.")
    counts: dict[str, int]


class Rebuild(Model):
    events: int = Field(description="How many were projected again.")
    parts: int = Field(description="In how many parts to derive the summaries.")
