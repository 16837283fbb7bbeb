"""The rules of access: from what a request claims, to who is calling or why they may not."""

import re
from dataclasses import dataclass

from goldtrace_collector.keys.key_ledger import Keys
from goldtrace_collector.keys.secret import digest
from goldtrace_schemas.api.operations import Key, Scope
from goldtrace_schemas.errors import GoldtraceError, NotAllowedError

DEFAULT_PROJECT = "default"
OWNER_ACTOR = "local"

_PROJECT = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")


class SignInRequiredError(NotAllowedError):
    status = 401


@dataclass(frozen=True)
class Caller:
    project: str
    actor: str
    scopes: frozenset[Scope] = frozenset(Scope)
    # Whether a browser's session vouches for the caller, who can then sign out.
    signed_in: bool = False
    # None for the owner, who may also do what spans projects.
    key_id: str | None = None


@dataclass(frozen=True)
class Claim:
    """What a request says of itself. Only `is_owner` has been checked."""

    key: str | None = None
    session: str | None = None
    # The project that the request insists on, and the one that its browser chose earlier.
    project: str | None = None
    remembered_project: str | None = None
    is_owner: bool = False


def project_name(given: str) -> str:
    name = given.strip().lower()
    if not _PROJECT.fullmatch(name):
        raise GoldtraceError(
            f"{given[:80]!r} cannot name a project. Use up to 64 of a-z, 0-9, '.', '_' and '-', "
            "starting with a letter or digit."
        )
    return name


def identify(keys: Keys, claim: Claim, need: Scope | None) -> Caller:
    """A key binds even the owner to its project and scopes, since they chose to present it."""
    if claim.key is not None:
        return _holder(_usable(keys.of_digest(digest(claim.key))), claim, need)
    key = keys.of_session(digest(claim.session)) if claim.session else None
    if key and not key.revoked_at:
        return _holder(key, claim, need)
    if keys.required and not claim.is_owner:
        raise SignInRequiredError(
            "This server needs an API key. Set GOLDTRACE_API_KEY, or send the key as "
            "`Authorization: Bearer`. The server's owner makes one with `goldtrace keys create`."
        )
    return owner(claim)


def owner(claim: Claim) -> Caller:
    chosen = claim.project or claim.remembered_project or DEFAULT_PROJECT
    return Caller(project_name(chosen), OWNER_ACTOR)


def _usable(key: Key | None) -> Key:
    if key is None:
        raise SignInRequiredError(
            "This server does not know that API key. Check that it was copied whole, "
            "and made for this server."
        )
    if key.revoked_at:
        raise SignInRequiredError(
            f"The API key {key.id} was revoked on {key.revoked_at:%Y-%m-%d}. "
            "The server's owner makes another with `goldtrace keys create`."
        )
    return key


def _holder(key: Key, claim: Claim, need: Scope | None) -> Caller:
    if claim.project and project_name(claim.project) != key.project:
        raise NotAllowedError(
            f"The API key {key.id} is for the project {key.project}, not "
            f"{project_name(claim.project)}. Use that project's key, or unset GOLDTRACE_PROJECT."
        )
    scopes = set(key.scopes)
    # Many writes answer with stored data, so a key that could only write would be a pretence.
    if Scope.WRITE in scopes:
        scopes.add(Scope.READ)
    if need and need not in scopes:
        raise NotAllowedError(
            f"This needs the scope {need}, and the API key {key.id} has only "
            f"{' and '.join(key.scopes)}. Use a key made with `--scope {need}`."
        )
    actor = key.name or f"key {key.id}"
    return Caller(key.project, actor, frozenset(scopes), claim.key is None, key.id)
