"""Finished runs: kept as files in the home, pushed to a server, signed off, and erased."""
