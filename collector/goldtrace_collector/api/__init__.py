"""The HTTP API.

A request first passes `guard`, which refuses other origins and large bodies. `access` then says who
is calling and whether they may. A function in `routes` calls the collector's services, and replies
with a model of `goldtrace_schemas.api`. `routing` tells the public routes from the internal ones.
"""
