"""Turns spans and files into a `Trace`.

`otlp` decodes requests into spans, and `importers` does the same for other tools' files.
`redaction` removes secrets and personal data from spans before they are stored, and `repeats`
finds the history that an agent resends. `dialects` knows how each tracing library spells a model
call or a tool call, and `reading` uses it to build one `Trace` from a trace's spans, with costs
from `pricing`. Nothing here touches the network.
"""
