"""Keeping a server healthy: its checks, its background jobs, and rebuilding the store."""
