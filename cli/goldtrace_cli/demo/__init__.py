"""`goldtrace demo`: the whole loop on the example app, through the commands that users type."""
