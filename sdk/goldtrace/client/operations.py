"""Running a server. All but `status` and `examine` are for its owner, and span every project."""

import builtins
from collections.abc import Sequence

from goldtrace.client.api import UNHURRIED, Section, parse, segment
from goldtrace_schemas.api.operations import (
    Backup,
    DeadLetter,
    Examination,
    Key,
    NewKey,
    Rebuild,
    Retried,
    Status,
)


class Keys(Section):
    def create(self, project: str, scopes: Sequence[str], name: str | None = None) -> NewKey:
        """Make a key. From the first one on, every caller but the owner needs one."""
        request = {"project": project, "scopes": scopes, "name": name}
        return parse(NewKey, self._api.post("/keys", request))

    def list(self) -> builtins.list[Key]:
        """List every project's keys, oldest first, revoked ones too."""
        return [parse(Key, each) for each in self._api.get("/keys")]

    def revoke(self, key_id: str) -> Key:
        """End a key, and every browser session that was opened with it."""
        return parse(Key, self._api.delete(f"/keys/{segment(key_id)}"))


class Operations(Section):
    def status(self) -> Status:
        """Count the project's spans and traces, and the spans that are still on their way."""
        return parse(Status, self._api.get("/status"))

    def examine(self) -> Examination:
        """Check the log, the store and the projector. A caller with a key gets no checks."""
        return parse(Examination, self._api.get("/doctor"))

    def require_ready(self) -> None:
        """Raise `UnavailableError` unless the server can do its job."""
        self._api.request("GET", "/readyz")

    def back_up(self) -> Backup:
        """Have the server write a backup into its own home, however long that takes."""
        return parse(Backup, self._api.request("POST", "/api/v1/backups", timeout=UNHURRIED).json())

    def begin_rebuild(self) -> Rebuild:
        """Project the log again. Then call `rebuild_part` for each part, counting from 1."""
        return parse(Rebuild, self._api.post("/rebuild"))

    def rebuild_part(self, part: int, parts: int) -> int:
        """Derive the summaries of one part of the traces again, and return how many."""
        return int(self._api.post(f"/rebuild/{part}/of/{parts}")["traces"])

    def dead_letters(self) -> list[DeadLetter]:
        return [parse(DeadLetter, each) for each in self._api.get("/dead-letters")]

    def retry_dead_letters(self, ids: Sequence[str] = ()) -> Retried:
        """Project these events again, or all. Those that still cannot be read are kept."""
        return parse(Retried, self._api.post("/dead-letters/retry", {"ids": ids}))

    def discard_dead_letters(self, ids: Sequence[str]) -> list[str]:
        """Delete these events for good, and return their whole ids."""
        return list(self._api.post("/dead-letters/discard", {"ids": ids})["discarded"])
