"""Joins the logic of `goldtrace_curation` to the ledger, the content store and the traces."""
