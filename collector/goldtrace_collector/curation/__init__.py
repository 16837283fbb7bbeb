"""Reviews, the review queue and dataset versions, as the server stores them.

The rules are in `goldtrace_curation`. A module here reads what they need from the store, applies
them, and writes the result in two parts: users' text as content, which `erasure` can remove, and a
decision that names it by hash. Each `*_ledger` module folds one family of decisions into state.
"""
