"""The ClickHouse projections of the event log."""
