"""Starting, watching and ending canaries.

A `name` is that of the app's `Rollout`, and stands for its newest canary. An `id`, or the
candidate's `version`, picks an earlier one.
"""

import builtins
from collections.abc import Sequence
from typing import Any

from goldtrace.client.api import Section, given, parse, segment
from goldtrace_schemas.api.runs import CanaryList
from goldtrace_schemas.canary import CanaryStatus


class Canaries(Section):
    def list(self) -> builtins.list[CanaryStatus]:
        """List every canary, newest first."""
        return parse(CanaryList, self._api.get("/canaries")).canaries

    def get(self, name: str, *, version: str | None = None, id: str | None = None) -> CanaryStatus:
        reply = self._api.get(f"/canaries/{segment(name)}", version=version, id=id)
        return parse(CanaryStatus, reply)

    def start(
        self,
        name: str,
        *,
        version: str | None = None,
        force: bool = False,
        timeout: float | None = None,
    ) -> CanaryStatus:
        """Send a first share of requests to a version whose run passed, or to any with `force`."""
        return self._steer(name, "start", version=version, force=force, timeout=timeout)

    def promote(
        self,
        name: str,
        *,
        version: str | None = None,
        id: str | None = None,
        reason: str | None = None,
        force: bool = False,
    ) -> CanaryStatus:
        """Send every request to the candidate. Only `force` overrides a reviewer's rejection."""
        return self._steer(name, "promote", version=version, id=id, reason=reason, force=force)

    def roll_back(
        self,
        name: str,
        *,
        version: str | None = None,
        id: str | None = None,
        reason: str | None = None,
    ) -> CanaryStatus:
        """Send every request to the baseline, also after a promotion."""
        return self._steer(name, "rollback", version=version, id=id, reason=reason)

    def report_failed_checks(self, trace_ids: Sequence[str]) -> None:
        """Name live traces that failed an evaluator, which count against their arm."""
        self._api.post("/failed-checks", {"trace_ids": trace_ids})

    def report_checking(self, canary_ids: Sequence[str]) -> None:
        """Name canaries some of whose requests were checked, whatever came of it."""
        self._api.post("/failed-checks", {"trace_ids": [], "canary_ids": canary_ids})

    def _steer(self, name: str, action: str, **request: Any) -> CanaryStatus:
        reply = self._api.post(f"/canaries/{segment(name)}/{action}", given(**request))
        return parse(CanaryStatus, reply)
