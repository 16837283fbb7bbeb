"""The `goldtrace` command: parse, call, print."""
