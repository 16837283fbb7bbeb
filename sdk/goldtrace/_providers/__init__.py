"""Follows an app's requests to model providers, for tracing and for replay alike.

Each vendor has one module, listed in `registry.py`, which describes its APIs and hooks its client
once the app imports it. `provider.py` says what such a module supplies.

A request is caught as it goes on the wire, in `transports.py` or by the vendor's own hook, so one
reader serves every client that speaks an API. It passes through `sending.py`, where a replay worker
may hold it back or refuse it. `call.py` turns it and its reply into a span, as OpenTelemetry's
GenAI conventions describe. The app gets its client's own objects, untouched.

The vendors' OpenTelemetry instrumentors are not used. They take their parent from the app's own
context, and a process can have each only once, so they would collide with an app that has them.
"""
