"""The requirement that installs this Goldtrace on another machine.

Its bare name must never be written: on a package index, that name may be anyone's.
"""

import json
import subprocess
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

UNKNOWN = "goldtrace @ git+URL"


def own_requirement() -> str:
    """Return where Goldtrace was installed from, or `UNKNOWN` if only this machine can reach it."""
    return requirement_for(distribution("goldtrace").read_text("direct_url.json"))


def requirement_for(direct_url: str | None) -> str:
    """Read the record that an installer keeps of a package that came from no index (PEP 610)."""
    record = json.loads(direct_url or "{}")
    url, commit = record.get("url", ""), record.get("vcs_info", {}).get("commit_id")
    if url.startswith("file:") and "archive_info" not in record:
        clone = Path(url2pathname(urlsplit(url).path))
        url = _git(clone, "remote", "get-url", "origin")
        commit = commit or _git(clone, "rev-parse", "HEAD")
    if not (remote := _remote(url)):
        return UNKNOWN
    return f"goldtrace @ git+{remote}@{commit}" if commit else f"goldtrace @ {remote}"


def _git(clone: Path, *arguments: str) -> str:
    if not (clone / ".git").exists():
        return ""
    try:
        done = subprocess.run(["git", "-C", clone, *arguments], capture_output=True, text=True)
    except OSError:
        return ""
    return done.stdout.strip()


def _remote(url: str) -> str | None:
    """Spell an address as pip takes it, without the password or token that it may hold."""
    if "://" not in url and "@" in url.partition(":")[0]:  # as in git@host:team/goldtrace.git
        url = "ssh://" + url.replace(":", "/", 1)
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https", "ssh"):
        return None
    user = f"{parts.username}@" if parts.scheme == "ssh" and parts.username else ""
    return f"{parts.scheme}://{user}{parts.netloc.rpartition('@')[2]}{parts.path}"
