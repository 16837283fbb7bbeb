"""Choosing which trace to review next.

Inputs become sets of `words`, and then `clusters`. The `sampler` weighs those beside the traces
that ask for attention (`urgency`), and returns `picks`. All but `picks` and `words` load numpy, so
import them on demand.
"""
