"""The runs that a server holds, and reviewers' sign-offs on them."""

import builtins
import json
from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

from goldtrace.client.api import Section, parse, segment
from goldtrace_schemas.api.runs import RunList, SignOffList
from goldtrace_schemas.errors import refuse_newer
from goldtrace_schemas.run import RUN_FORMAT, Run, RunListing
from goldtrace_schemas.run_parts import RunPart, head_of, join, split
from goldtrace_schemas.sharing import SharedWriter
from goldtrace_schemas.sign_off import SignOff


class Runs(Section):
    def list(self, limit: int = 50) -> builtins.list[RunListing]:
        """List runs, newest first."""
        return parse(RunList, self._api.get("/runs", limit=limit)).runs

    def get(self, run_id: str) -> Run:
        """Fetch a whole run by its id, a unique prefix of it, or `latest`."""
        reply = self._api.get(f"/runs/{segment(run_id)}", in_parts=True)
        refuse_newer(f"The server's run {run_id}", reply["format"], RUN_FORMAT)
        head = parse(Run, reply)
        paths = (f"/runs/{head.id}/parts/{number}" for number in range(reply.get("parts", 0)))
        return join(head, (parse(RunPart, self._api.get(path)) for path in paths))

    def push(self, run: Run) -> RunListing:
        """Store a run for good, in parts if it is large. Pushing it again changes nothing."""
        head = head_of(run).model_dump(mode="json", exclude_defaults=True)
        parts = split(run)
        first = builtins.list(islice(parts, 2))
        if len(first) > 1:
            head["parts"] = [self._send("/runs/parts", part) for part in chain(first, parts)]
        else:
            writer = SharedWriter(Run)
            head = writer.dump(run, mode="json") | writer.shared()
        return parse(RunListing, self._send("/runs", head | {"format": RUN_FORMAT}))

    def _send(self, path: str, value: Any) -> Any:
        # Unlike the HTTP client's, this JSON can carry half a surrogate pair.
        options = {"content": json.dumps(value), "headers": {"Content-Type": "application/json"}}
        return self._api.request("POST", f"/api/v1{path}", **options).json()

    def sign_off(
        self,
        run_id: str,
        case_ids: Sequence[str],
        *,
        approved: bool,
        reviewer: str,
        note: str | None = None,
    ) -> builtins.list[SignOff]:
        """Approve or reject outputs. It holds for every run of that candidate on those cases."""
        request = {"case_ids": case_ids, "approved": approved, "reviewer": reviewer, "note": note}
        reply = self._api.post(f"/runs/{segment(run_id)}/sign-offs", request)
        return parse(SignOffList, reply).sign_offs

    def sign_offs(
        self, fingerprint: str | None = None, *, replaced: bool = False
    ) -> builtins.list[SignOff]:
        """List each reviewer's latest decision on each case, for one candidate or for all.

        With `replaced`, list the earlier decisions instead, which no longer count.
        """
        found = parse(SignOffList, self._api.get("/sign-offs", fingerprint=fingerprint))
        return found.replaced if replaced else found.sign_offs
