"""Stored runs, and people's sign-offs on their outputs.

`stored_runs` keeps a pushed run as content, and notes it in the `run_ledger`. `sign_offs` adds a
decision there for each grade, which the gate later fetches.
"""
