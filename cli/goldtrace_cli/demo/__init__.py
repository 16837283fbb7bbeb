"""`goldtrace demo`: the whole loop on the example app, through the commands that users type.

`workspace` copies the example into a folder with a home of its own. `tour` runs the steps there.
"""
