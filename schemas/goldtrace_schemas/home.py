"""Where Goldtrace keeps its files."""

import os
from pathlib import Path

# A server that holds the home writes its URL into this file, and removes it when it stops.
SERVER_URL_FILE = "server.url"


def home_path() -> Path:
    return Path(os.environ.get("GOLDTRACE_HOME") or ".goldtrace").absolute()
