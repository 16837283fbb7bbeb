"""What runs inside a worker: the process that imports and calls the user's code.

A worker enters the sandbox, installs its hooks (`protection`), and imports the candidate
(`loading`). Cases then arrive as `messages` on the `channel`, and the `runner` runs each on a
thread. Tool calls go to `answers`, and requests to models pass `model_calls`. The case's spans are
kept by `telemetry`, and sent back with its result. `sdk` is the only door into the SDK's internals.

These modules patch their process freely, so no other process may install their hooks.
"""
