"""The server: OTLP receiver, event log, projector, store, HTTP API and pages.

Every write is appended to the `log` before it is acknowledged. Spans arrive through `ingest`, whose
projector copies them from the log to the `store`. What people decide goes through `curation`,
`runs`, `canaries`, `keys` or `deletion`, each of which folds its decisions in the log into state.

`services` opens the log and the store, and `app` mounts the routes of `api` and `web` on them.
`server` runs that app on a port, and `in_process` runs it inside a command.
"""
