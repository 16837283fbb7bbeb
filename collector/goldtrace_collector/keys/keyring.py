"""Makes and revokes keys, and admits callers by what the log says of them now."""

import hmac
import secrets
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from goldtrace_collector.keys.callers import (
    OWNER_ACTOR,
    Caller,
    Claim,
    identify,
    owner,
    project_name,
)
from goldtrace_collector.keys.key_ledger import (
    KeyCreated,
    KeyRevoked,
    Keys,
    SessionClosed,
    SessionOpened,
)
from goldtrace_collector.keys.secret import digest, key_in, new_key
from goldtrace_collector.log.ledger import NO_PROJECT, Decision, Ledger
from goldtrace_schemas.access import OWNER_HEADER, PROJECT_HEADER
from goldtrace_schemas.api.operations import Key, Scope
from goldtrace_schemas.errors import GoldtraceError, NotFoundError, UnavailableError

SESSION_LIFETIME = timedelta(days=14)

# How long ingest may go by what it last read. It reads again, aside, after half of that.
_INGEST_TRUST_SECONDS = 0.8


class Keyring:
    def __init__(self, ledger: Ledger) -> None:
        # Whoever has this is the owner. It is good for this process only.
        self.owner_key = secrets.token_hex(32)
        self._ledger = ledger
        self._keys = Keys()
        self._read_at = self._failed_at = float("-inf")
        self._failure = ""
        # One thread, so that a log that hangs cannot take all of the server's.
        self._reader = ThreadPoolExecutor(1, thread_name_prefix="keys")
        self._reading_ahead: Future[Keys] | None = None

    def create(self, project: str, scopes: Iterable[Scope], name: str | None) -> tuple[Key, str]:
        """The key's record, and the key itself, which is kept nowhere."""
        key_id, secret = new_key()
        created = KeyCreated(
            id=key_id,
            digest=digest(secret),
            project=project_name(project),
            scopes=sorted(set(scopes)),
            name=name,
        )
        return self._decide(created, OWNER_ACTOR).by_id[key_id], secret

    def revoke(self, key_id: str) -> Key:
        if all(key.id != key_id for key in self.all()):
            raise NotFoundError(f"No key has the id {key_id!r}. See `goldtrace keys list`.")
        return self._decide(KeyRevoked(id=key_id), OWNER_ACTOR).by_id[key_id]

    def all(self) -> list[Key]:
        """Oldest first, revoked ones too."""
        with self._ledger.reading(NO_PROJECT, Keys) as keys:
            return list(keys.by_id.values())

    def open_session(self, caller: Caller) -> str:
        """A token that stands for the caller's key, so that the browser need not keep the key."""
        token = secrets.token_urlsafe(32)
        until = datetime.now(UTC) + SESSION_LIFETIME
        opened = SessionOpened(digest=digest(token), key_id=str(caller.key_id), until=until)
        self._decide(opened, caller.actor)
        return token

    def close_session(self, token: str) -> None:
        if key := self.current().result().of_session(digest(token)):
            self._decide(SessionClosed(digest=digest(token)), f"key {key.id}")

    def claim_in(self, headers: Mapping[str, str]) -> Claim:
        """From HTTP headers or gRPC metadata."""
        offered = headers.get(OWNER_HEADER.lower(), "").encode(errors="replace")
        return Claim(
            key=key_in(headers),
            project=headers.get(PROJECT_HEADER.lower()),
            is_owner=hmac.compare_digest(offered, self.owner_key.encode()),
        )

    @property
    def known_to_be_required(self) -> bool:
        """True stays true. False may be out of date."""
        return self._keys.required

    def admit_at_once(self, claim: Claim, need: Scope | None) -> Caller | None:
        """Never blocks and never refuses: None means that it takes the `current` keys to say."""
        if claim.is_owner and not (claim.key or claim.session):
            return owner(claim)
        age = time.monotonic() - self._read_at
        if need is not Scope.INGEST or age > _INGEST_TRUST_SECONDS:
            return None
        ahead = self._reading_ahead
        if age > _INGEST_TRUST_SECONDS / 2 and (ahead is None or ahead.done()):
            self._reading_ahead = self.current()
        try:
            return identify(self._keys, claim, need)
        except GoldtraceError:
            return None  # The key may have been made a moment ago.

    def current(self) -> Future[Keys]:
        """Holds every change that any process acknowledged before this call."""
        return self._reader.submit(self._read, time.monotonic())

    def close(self) -> None:
        self._reader.shutdown(cancel_futures=True)

    def _read(self, asked_at: float) -> Keys:
        """One reading answers all who were waiting for it to begin."""
        if self._read_at > asked_at:
            return self._keys
        if self._failed_at > asked_at:
            raise UnavailableError(self._failure)
        started = time.monotonic()
        try:
            with self._ledger.reading(NO_PROJECT, Keys) as keys:
                self._keys, self._read_at = keys, started
        except GoldtraceError as error:
            self._failed_at, self._failure = time.monotonic(), str(error)
            # Whatever the cause, an exporter must keep its batch and send it again.
            raise UnavailableError(self._failure) from error
        return keys

    def _decide(self, decision: Decision, actor: str) -> Keys:
        self._ledger.decide(NO_PROJECT, Keys, decision, actor)
        return self.current().result()
