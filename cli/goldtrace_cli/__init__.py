"""The `goldtrace` command: parse, call, print.

`main` imports a module of `commands` only when its command runs. A command turns its options into
a call of `goldtrace_replay` or `goldtrace.client`, and prints the result through `output` and the
view modules beside it. `main` turns a `GoldtraceError` into a message and an exit code.
"""
