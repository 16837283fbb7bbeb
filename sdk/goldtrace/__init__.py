"""Trace an LLM workflow so that it can be reviewed and replayed."""
