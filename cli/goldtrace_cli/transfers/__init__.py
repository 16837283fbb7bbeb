"""Exchanges with the API that take more than one request: backups, deletions, import and export.

Each joins calls of `goldtrace.client` to local files, so that its command only parses and prints.
"""
