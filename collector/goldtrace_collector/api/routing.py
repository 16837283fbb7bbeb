"""The two kinds of route under `/api/v1`, and what their requests and replies share.

A public route is in the OpenAPI document, and later releases keep it working. An internal one
serves this release's own pages and commands, and may change with them.
"""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query

from goldtrace_schemas.api.common import Refusal

API = "/api/v1"


def public_router(tag: str, prefix: str = "", **options: Any) -> APIRouter:
    refusals: dict[int | str, Any] = {"default": {"model": Refusal, "description": "A refusal"}}
    return APIRouter(prefix=API + prefix, tags=[tag], responses=refusals, **options)


def internal_router(prefix: str = "", **options: Any) -> APIRouter:
    return APIRouter(prefix=API + prefix, include_in_schema=False, **options)


@dataclass(frozen=True)
class Paging:
    limit: Annotated[int, Query(ge=0, le=1_000_000)] = 50
    cursor: Annotated[
        str | None,
        Query(pattern="^[0-9]{1,9}$", description="The `next_cursor` of the page before."),
    ] = None

    @property
    def offset(self) -> int:
        return int(self.cursor or 0)

    def next_cursor(self, total: int) -> str | None:
        return str(end) if (end := self.offset + self.limit) < total else None


PagingDep = Annotated[Paging, Depends(Paging)]
