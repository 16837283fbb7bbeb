"""Canaries: their state, the watcher that moves them, and the webhook that tells of it.

`service` starts a canary once `gating` has found its run, and tells apps the candidate's share.
The `watcher` reads the canary's requests from the store (`traffic`) and has `statistics` assess
them. Each move is a decision in `canary_ledger`, which `webhook` then reports.
"""
