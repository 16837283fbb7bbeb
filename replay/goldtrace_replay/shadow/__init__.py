"""Live traffic, replayed against a candidate or only scored. See docs/shadow.md."""
