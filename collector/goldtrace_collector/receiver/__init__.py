"""Takes OTLP requests and appends their spans to the event log."""
