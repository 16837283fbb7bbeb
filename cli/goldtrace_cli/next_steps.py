"""What to do so that a dataset's new version reaches the gate."""

import os
import shlex
from pathlib import Path

from goldtrace_curation.formats import WRITERS
from goldtrace_curation.reference import REFERENCE
from goldtrace_replay.suite import DEFAULT_SUITE, load_live_suite
from goldtrace_schemas.errors import GoldtraceError


def suite_here() -> Path:
    return Path(os.environ.get("GOLDTRACE_SUITE") or DEFAULT_SUITE)


def after_new_version(name: str, version: int) -> str | None:
    path = suite_here()
    if not path.exists():
        return f"Next: goldtrace init --candidate MODULE:FUNCTION --dataset {name}"
    try:
        suite = load_live_suite(path)
    except GoldtraceError:
        return None
    freeze = ", then run `goldtrace baseline freeze`" if suite.frozen_file else ""
    if (file := suite.base_dir / suite.dataset).is_file():
        if (kind := file.suffix.lower().removeprefix(".")) not in WRITERS:
            return None  # no export, so one would overwrite the user's own cases
        options = "-o" if kind == "jsonl" else f"--format {kind} -o"
        command = f"goldtrace dataset export {name} {options} {shlex.quote(os.path.relpath(file))}"
        return (
            f"{path} reads a file, which has not changed. If that is a copy of {name}, "
            f"refresh it with `{command}`{freeze}."
        )
    if (named := REFERENCE.fullmatch(suite.dataset)) and named[1] == name and named[2]:
        return f"{path} still names {suite.dataset}. Change that to {name}@{version}{freeze}."
    return None
