"""Deleting traces: hidden at once, purged from disk, and never brought back.

`selection` finds the traces. `service` logs the decision and hides them before it answers, and
`copies` erases what datasets and runs hold of them if asked. Later, `upkeep` runs `purge`, which
takes their rows out of ClickHouse (`tables`), and also applies retention.
"""
