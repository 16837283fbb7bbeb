"""The models and encodings that every component shares.

The main models follow the data: a `span` arrives, spans are read as a `trace`, a reviewed trace
becomes a `case`, replaying it gives an `attempt` with a `score` from each evaluator, and attempts
make up a `run`. `api` holds the HTTP API's bodies, and `events` the log's Avro records. Beside them
are the readers and phrases that several packages need, such as `json_reader` and `wording`.
"""
