"""Versioned datasets. A `reference` is `name` for the newest version, or `name@version`."""

import builtins
from collections.abc import Mapping, Sequence
from typing import Any

from goldtrace.client.api import UNHURRIED, Section, given, parse, segment
from goldtrace_schemas.api.datasets import (
    CaseList,
    Coverage,
    DatasetChange,
    DatasetDetail,
    DatasetDiff,
    DatasetList,
    DatasetVersion,
    PromotionPreview,
    StoredCase,
    VersionList,
)

_ALL = 1_000_000


class Datasets(Section):
    """A method that changes a dataset makes its next version, and never alters an earlier one."""

    def list(self) -> builtins.list[DatasetVersion]:
        """List the newest version of each dataset, by name."""
        return parse(DatasetList, self._api.get("/datasets")).datasets

    def versions(self, name: str) -> builtins.list[DatasetVersion]:
        """List one dataset's versions, newest first."""
        return parse(VersionList, self._api.get(_path(name, "/versions"))).versions

    def get(self, reference: str) -> DatasetDetail:
        return parse(DatasetDetail, self._api.get(_path(reference)))

    def cases(self, reference: str, limit: int | None = None) -> builtins.list[StoredCase]:
        """Fetch a version's cases. One that was erased keeps its id, and has no `case`."""
        reply = self._api.get(_path(reference, "/cases"), limit=_ALL if limit is None else limit)
        return parse(CaseList, reply).cases

    def coverage(self, reference: str) -> Coverage:
        """Count the version's cases for each cluster of inputs in recent traffic."""
        return parse(Coverage, self._api.get(_path(reference, "/coverage")))

    def diff(
        self, reference: str, against: str | None = None, limit: int | None = None
    ) -> DatasetDiff:
        """Say what changed on the way from `against`, by default the version before."""
        wanted = given(against=against, limit=_ALL if limit is None else limit)
        return parse(DatasetDiff, self._api.get(_path(reference, "/diff"), **wanted))

    def export_lines(self, reference: str) -> bytes:
        """Fetch a version as the JSON Lines that a suite reads. Erased cases are left out."""
        return self._api.request("GET", f"/api/v1{_path(reference, '/export')}").content

    def import_lines(
        self, name: str, lines: bytes, *, replace: bool = False, author: str | None = None
    ) -> DatasetChange:
        """Add or update a case for each JSON line, all or none. `replace` removes the others."""
        reply = self._api.request(
            "POST",
            f"/api/v1{_path(name, '/import')}",
            params=given(replace=replace, author=author),
            headers={"Content-Type": "application/jsonl"},
            content=lines,
            timeout=UNHURRIED,
        )
        return parse(DatasetChange, reply.json())

    def preview_promotion(
        self,
        name: str,
        *,
        workflows: Sequence[str] = (),
        tag: str | None = None,
        trace_ids: Sequence[str] | None = None,
        limit: int = 50,
    ) -> PromotionPreview:
        """Say what `promote` would do and why, with up to `limit` steps of each kind."""
        reply = self._api.request(
            "POST",
            f"/api/v1{_path(name, '/promote/preview')}",
            params={"limit": limit},
            json={"workflows": workflows, "tag": tag, "trace_ids": trace_ids},
            timeout=UNHURRIED,
        )
        return parse(PromotionPreview, reply.json())

    def promote(
        self,
        name: str,
        *,
        workflows: Sequence[str] = (),
        tag: str | None = None,
        trace_ids: Sequence[str] | None = None,
        plan: str | None = None,
        author: str | None = None,
    ) -> DatasetChange:
        """Take in reviewed traces. The filters are remembered, and an empty tag drops that one.

        `trace_ids` narrows this one promotion. With the `plan` of a preview, it does exactly what
        that showed, or raises `ConflictError`.
        """
        filters = {"workflows": workflows, "tag": tag, "trace_ids": trace_ids}
        return self._change(name, "/promote", **filters, plan=plan, author=author)

    def edit(
        self,
        name: str,
        case_id: str,
        changes: Mapping[str, Any],
        *,
        version: int | None = None,
        author: str | None = None,
    ) -> DatasetChange:
        """Set the fields of a case that `changes` names.

        Raises `ConflictError` if someone has changed one of them since `version`.
        """
        edit = {"id": case_id, "changes": dict(changes)}
        return self._change(name, "/edit", **edit, version=version, author=author)

    def remove(
        self,
        name: str,
        case_ids: Sequence[str],
        *,
        version: int | None = None,
        author: str | None = None,
    ) -> DatasetChange:
        """Leave cases out, unless one has changed since `version`. Promotion keeps them out."""
        return self._change(name, "/remove", ids=case_ids, version=version, author=author)

    def _change(self, name: str, action: str, **request: Any) -> DatasetChange:
        path = f"/api/v1{_path(name, action)}"
        reply = self._api.request("POST", path, json=request, timeout=UNHURRIED)
        return parse(DatasetChange, reply.json())


def _path(reference: str, ending: str = "") -> str:
    return f"/datasets/{segment(reference)}{ending}"
