"""An exception in the app, in one line."""

import os
import traceback

from goldtrace_replay.worker import imports


def describe(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:
        message = ""
    what = f"{type(error).__name__}: {message}" if message else type(error).__name__
    frames = [(f.f_code.co_filename, line) for f, line in traceback.walk_tb(error.__traceback__)]
    return what + innermost_project_line(frames)


def innermost_project_line(outermost_first: list[tuple[str, int]]) -> str:
    for path, line in reversed(outermost_first):
        if path in imports.project_files:
            return f" (at {os.path.relpath(path)}:{line})"
    return ""
