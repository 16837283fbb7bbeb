"""Replay a candidate over a dataset, and gate it. `run_suite` is the public function."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from goldtrace_replay._run_suite import run_suite

__all__ = ["run_suite"]


def __getattr__(name: str) -> Any:
    # Worker processes import this package too, and must not wait for the runner's imports.
    if name == "run_suite":
        from goldtrace_replay._run_suite import run_suite

        return run_suite
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
