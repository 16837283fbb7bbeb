"""Who is calling, and whether they may. Every route takes one of the three callers below."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends

DEFAULT_PROJECT = "default"


@dataclass(frozen=True)
class Caller:
    project: str
    actor: str


async def _local_caller() -> Caller:
    """The server listens on loopback only, so whoever reaches it owns the default project."""
    return Caller(DEFAULT_PROJECT, "local")


Ingester = Annotated[Caller, Depends(_local_caller)]
Reader = Annotated[Caller, Depends(_local_caller)]
Writer = Annotated[Caller, Depends(_local_caller)]
