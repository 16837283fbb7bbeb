"""The event log, on SQLite or Kafka. `base.EventLog` is the contract that both fulfil.

Spans are appended as `span_events` of `span_rows`, and stay until the projector has stored them.
Decisions stay for good, and every process folds them into the same state through the `ledger`,
which reads from a local snapshot (`decision_index`). `watermark` says how far the projectors have
come.
"""
