"""Canaries: their state, the watcher that moves them, and the webhook that tells of it."""
