"""API keys, browser sessions, and what a caller may do with them.

`secret` finds the key in a request, `keyring` looks up its hash in the `key_ledger`, and `callers`
decides what it allows. `log_marks` notices a lost log, which would otherwise turn keys off.
"""
