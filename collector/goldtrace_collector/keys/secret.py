"""What a key looks like, and where in a request it may be."""

import base64
import hashlib
import re
import secrets
from collections.abc import Mapping

# Redaction, ours and most others', takes anything long that starts with `sk-` for a secret.
PREFIX = "sk-gt-"

_KEY = re.compile(rf"{PREFIX}[\w-]*", re.ASCII)


def new_key() -> tuple[str, str]:
    """An id, which is no secret, and the key that starts with it."""
    key_id = secrets.token_hex(4)
    return key_id, f"{PREFIX}{key_id}-{secrets.token_hex(24)}"


def digest(secret: str) -> str:
    """Keys and session tokens are long and random, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def key_in(headers: Mapping[str, str]) -> str | None:
    """A Bearer token, Langfuse's Basic login or LangSmith's x-api-key, if it is one of ours.

    Other vendors' credentials count as none, so that changing the URL is enough without keys.
    """
    scheme, _, offered = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        try:
            offered = base64.b64decode(offered).decode()
        except ValueError:
            offered = ""
    found = _KEY.search(f"{scheme} {offered} {headers.get('x-api-key', '')}")
    return found[0] if found else None
