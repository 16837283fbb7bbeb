"""Where Goldtrace keeps its files."""

import os
from pathlib import Path

# A server that holds the home writes its URL into this file, and removes it when it stops.
SERVER_URL_FILE = "server.url"
LOG_FILE = "log.sqlite"


def home_path() -> Path:
    return Path(os.environ.get("GOLDTRACE_HOME") or ".goldtrace").absolute()


def make_home(home: Path) -> None:
    """A folder that exists is left alone, since it may be the project's own."""
    if not home.exists():
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / ".gitignore").write_text("*\n")
