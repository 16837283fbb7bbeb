"""The ClickHouse projections of the event log.

The projector writes `spans`, one row of `summaries` for each trace, and `content`. Readers use
`traces`, `conversations` and `overview`, which leave out what `tombstones` has hidden. All SQL goes
through `connection`, to the embedded engine or a `server`, after `migrate` has set up the tables.
"""
