"""The parts of the `actions` evaluator, which compares what a workflow did with what was approved.

`approved` reads the expected calls from a case. `variation` says which of their values a run makes
up anew. `pairing` sets each new call beside an approved one, and `order` checks their sequence.
The result is a list of `CallPair` in the score, which `agreement` sums up by tool and argument.
"""
