"""Keeping a server healthy: its checks, its background jobs, and rebuilding the store.

The server starts `jobs` beside its projector. Routes call `doctor` and `rebuild` for the commands
of those names.
"""
