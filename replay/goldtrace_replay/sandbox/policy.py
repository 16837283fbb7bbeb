"""What the code inside a sandbox may touch, and the words for a refusal."""

import os
import re
from dataclasses import dataclass, field

from goldtrace_schemas.errors import GoldtraceError


@dataclass
class Policy:
    base_dir: str  # the suite's folder, where the code starts
    enforced: bool = True  # false under `sandbox: off`, where only Python's own hooks ask
    allow_hosts: list[str] = field(default_factory=list)
    allow_paths: list[str] = field(default_factory=list)  # absolute, with no links in them
    env: dict[str, str] = field(default_factory=dict)


class NoSandboxError(GoldtraceError):
    def __init__(self, why: str) -> None:
        super().__init__(
            f"Replay ran nothing, because it cannot make a sandbox here: {why}. To run without "
            "one, with no production credentials at hand, put `sandbox: off` in the suite."
        )
        self.why = why


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def connection_refusal(address: str) -> str:
    variable = _variable_that_names(address) or "NAME"
    return (
        f"Replay refused a connection to {address}. Point the workflow at a scratch service with "
        f"`env: {{{variable}: ...}}` and allow that one, or mark the code with @goldtrace.tool. "
        f'If the workflow may reach this one, add `allow_hosts: ["{address}"]` to the suite.'
    )


def write_refusal(path: str) -> str:
    return (
        f"Replay refused a change to {path}, since it cannot be made on a copy. Point the workflow "
        "at another place with `env`, or if it may really change that folder, add "
        f'`allow_paths: ["{os.path.dirname(path)}"]` to the suite.'
    )


def _variable_that_names(address: str) -> str | None:
    """Find the variable that holds this address, or else its host, such as a database's URL."""
    for part in (address, address.rpartition(":")[0] or address):
        whole = re.compile(rf"(^|[/@=]){re.escape(part)}($|[/:? ])")
        for name, value in os.environ.copy().items():
            if whole.search(value) and not name.lower().endswith("_proxy"):
                return name
    return None
