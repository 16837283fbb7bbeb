"""Starting, watching and ending canaries. A `name` is that of the app's `Rollout`."""

import builtins
from collections.abc import Sequence
from typing import Any

from goldtrace.client.api import Section, given, parse, segment
from goldtrace_schemas.api.runs import CanaryList
from goldtrace_schemas.canary import CanaryStatus


class Canaries(Section):
    def list(self) -> builtins.list[CanaryStatus]:
        """List the newest canary of each name, newest first."""
        return parse(CanaryList, self._api.get("/canaries")).canaries

    def get(self, name: str) -> CanaryStatus:
        return parse(CanaryStatus, self._api.get(f"/canaries/{segment(name)}"))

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

    def promote(self, name: str, *, reason: str | None = None) -> CanaryStatus:
        """Send every request to the candidate, whatever the evidence."""
        return self._steer(name, "promote", reason=reason)

    def roll_back(self, name: str, *, reason: str | None = None) -> CanaryStatus:
        """Send every request to the baseline, also after a promotion."""
        return self._steer(name, "rollback", reason=reason)

    def report_failed_checks(self, trace_ids: Sequence[str]) -> None:
        """Name live traces that failed an evaluator, which count against their arm."""
        self._api.post("/failed-checks", {"trace_ids": trace_ids})

    def _steer(self, name: str, action: str, **request: Any) -> CanaryStatus:
        reply = self._api.post(f"/canaries/{segment(name)}/{action}", given(**request))
        return parse(CanaryStatus, reply)
