"""Where an MCP server is, in a form that can be compared and holds no credential."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

_USER_AND_PASSWORD = re.compile(r"(?<=//)[^/]*@")
# These start any server, so they say nothing about which one it is.
_LAUNCHER = re.compile(r"-[\w-]*|python[\d.]*|uvx?|npx|node|bunx?|deno|docker|pipx|run|exec|stdio")
_SCRIPT_SUFFIXES = (".py", ".js", ".mjs", ".ts")


@dataclass(frozen=True)
class Address:
    transport: str = "other"  # or "stdio" or "http"
    # A short hash of each part, since a URL or a command line often holds a token.
    parts: tuple[str, ...] = ()
    source_hash: str | None = None  # of the script that a command names
    shown: str = "a custom transport"  # for messages in replay; it is never recorded

    @property
    def key(self) -> str:
        return _digest(" ".join([self.transport, *self.parts]), 8)


def address_of(target: Any) -> Address:
    """`target` is a URL, or the `StdioServerParameters` of a command."""
    if not hasattr(target, "command"):
        url = urlsplit(_USER_AND_PASSWORD.sub("", str(target)))
        words = [url.netloc, *(url.hostname or "").split("."), *url.path.split("/")]
        return Address("http", _hashed([*words, *url.query.split("&")]), shown=url.netloc)
    line = [_USER_AND_PASSWORD.sub("", str(each)) for each in (target.command, *target.args)]
    named = [word for word in line if not _LAUNCHER.fullmatch(Path(word).name)]
    words = [*named, *(Path(word).name for word in named)]
    # One command may serve two accounts, which only its variables tell apart.
    settings = sorted((target.env or {}).items())
    variables = [_digest(repr(settings), 8)] if settings else []
    shown = Path((named or line)[0]).name
    return Address("stdio", _hashed(words + variables), _script_hash(named, target.cwd), shown)


def _hashed(words: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_digest(word, 4) for word in words if word))


def _script_hash(words: list[str], folder: Any) -> str | None:
    for word in words:
        file = word if word.endswith(_SCRIPT_SUFFIXES) else f"{word.replace('.', '/')}.py"
        with suppress(OSError, ValueError):
            return _digest(Path(folder or "", file).read_text("utf-8"), 16)
    return None


def _digest(text: str, length: int) -> str:
    """Spelt in letters, so that no redaction rule takes it for a number."""
    digits = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]
    return digits.translate(str.maketrans("0123456789", "ghijklmnop"))
