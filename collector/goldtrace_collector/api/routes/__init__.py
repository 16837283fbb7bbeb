"""One module for each part of the API. Each has a `router`, and is listed in `app`.

A route checks its caller, calls a service, and returns the reply.
"""
