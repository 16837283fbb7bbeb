"""The release gate, which decides whether a candidate may ship. See docs/gate.md.

`plan.make_plan` turns a suite's settings into rules. `procedure.decide` asks a sampler for
attempts and keeps them by case (`evidence`). Each evaluator's marks are counted (`tally`) and
tested against the baseline's (`comparison`), and `rules` gives every rule its result.

Nothing here does I/O, so replay, `rescore` and the simulation all use the same code.
"""
