"""Deleting traces: hidden at once, purged from disk, and never brought back."""
