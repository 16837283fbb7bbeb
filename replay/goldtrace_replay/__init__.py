"""Replay a candidate over a dataset, and gate it. `run_suite` is the public function.

A `suite` names the cases, the candidate and the rules. `running` asks the `gate` which attempts it
needs, and has `candidates` make them, each in a `worker` inside the `sandbox`. The evaluators score
them, and the gate compares the scores with those from `baselines`. The result is kept by `runs` and
shown by `reports`. `shadow` uses the same parts on live traces.
"""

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
