"""The server: OTLP receiver, event log, projector, store, HTTP API and pages."""
