"""The worker's name for `sandbox.hosts`."""

from goldtrace_replay.sandbox.hosts import endpoint_of

__all__ = ["endpoint_of"]
