"""Runs one version of a workflow on cases, without letting it touch production."""
