"""The way in: the receiver appends spans to the log, and the projector stores them.

`http` and `grpc` read a request within the limits of `admission`, and hand it to `intake`.
`preparation` decodes and redacts it, in a `preparing_process` if it is large, and `intake` appends
the result. Only then is it acknowledged. The `projector` reads the log in the batches that
`gathering` makes, writes spans and summaries to the store, and commits behind what is on disk.
`early_summaries` and `recent_traces` save it repeated work.
"""
