"""Records what an app asks of MCP servers through the `mcp` client, versions 1 and 2.

`hooks` patches the client once the app imports it. A transport gives the server's address
(`addresses`), and the session's requests go to `requests`. A call of a tool becomes a span. What
a server says of itself is kept in `servers`, and goes with every trace, so that replay can open a
session without it. A replay worker takes part through `servers.stand_in`.
"""
