"""The event log, on SQLite or Kafka."""
