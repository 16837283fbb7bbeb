"""Stored runs, and people's sign-offs on their outputs."""
