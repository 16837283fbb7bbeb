"""Keys and sessions as decisions, which hold their hashes only."""

from datetime import UTC, datetime

from goldtrace_collector.log.ledger import Decision, Stamp, View
from goldtrace_schemas.api.operations import Key, Scope
from goldtrace_schemas.errors import ConflictError


class KeyCreated(Decision):
    kind = "key.created.v1"
    id: str
    digest: str
    project: str
    scopes: list[Scope]
    name: str | None


class KeyRevoked(Decision):
    kind = "key.revoked.v1"
    id: str


class SessionOpened(Decision):
    kind = "session.opened.v1"
    digest: str
    key_id: str
    until: datetime


class SessionClosed(Decision):
    kind = "session.closed.v1"
    digest: str


class Keys(View):
    """Every project's. Each change is one assignment, so a look-up needs no lock."""

    decisions = (KeyCreated, KeyRevoked, SessionOpened, SessionClosed)

    def __init__(self) -> None:
        self.by_id: dict[str, Key] = {}
        self._ids_by_digest: dict[str, str] = {}
        self._sessions: dict[str, SessionOpened] = {}

    @property
    def required(self) -> bool:
        """Revoked keys count, so that revoking the last one opens nothing."""
        return bool(self.by_id)

    def of_digest(self, digest: str) -> Key | None:
        return self.by_id.get(self._ids_by_digest.get(digest, ""))

    def of_session(self, digest: str) -> Key | None:
        session = self._sessions.get(digest)
        if session is None or session.until <= datetime.now(UTC):
            return None
        return self.by_id[session.key_id]

    def apply(self, decision: Decision, stamp: Stamp) -> None:
        match decision:
            case KeyCreated():
                if decision.id in self.by_id:
                    raise ConflictError("Another key drew the same id. Try again.")
                fields = decision.model_dump(exclude={"digest"})
                self.by_id[decision.id] = Key(**fields, created_at=stamp.at)
                self._ids_by_digest[decision.digest] = decision.id
            case KeyRevoked():
                key = self.by_id[decision.id]
                self.by_id[key.id] = key.model_copy(
                    update={"revoked_at": key.revoked_at or stamp.at}
                )
            case SessionOpened():
                self._sessions[decision.digest] = decision
            case SessionClosed():
                self._sessions.pop(decision.digest, None)
