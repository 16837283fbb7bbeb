"""A suite's settings as a sandbox's policy."""

import os
from pathlib import Path

from goldtrace_replay.candidates.settings import ExecutionSettings
from goldtrace_replay.sandbox.policy import Policy
from goldtrace_schemas.errors import GoldtraceError

UNCONFINED = "This ran with `sandbox: off`, so nothing kept it from changing files or databases."


def policy_of(settings: ExecutionSettings, base_dir: Path) -> Policy:
    return Policy(
        base_dir=str(base_dir.resolve()),
        enforced=settings.sandbox == "on",
        allow_hosts=settings.allow_hosts,
        allow_paths=allowed_paths(settings, base_dir),
        env={name: os.path.expandvars(value) for name, value in settings.env.items()},
    )


def allowed_paths(settings: ExecutionSettings, base_dir: Path) -> list[str]:
    """Give `allow_paths` in full, with each folder before what it holds."""
    paths = sorted((base_dir / Path(each).expanduser()).resolve() for each in settings.allow_paths)
    for path in paths:
        if not path.exists():
            raise GoldtraceError(
                f"allow_paths: {path} does not exist. Make it, or name its folder."
            )
        if path == path.parent:
            raise GoldtraceError("allow_paths: name a folder below /, or set `sandbox: off`.")
    return list(map(str, paths))
