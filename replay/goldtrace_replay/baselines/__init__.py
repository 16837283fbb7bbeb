"""What a candidate is compared with. See docs/gate.md.

`kinds` gives the gate a baseline's attempts, whether recorded, frozen or live. `frozen` is the file
that `baseline freeze` writes, after `scrubbing` has taken the secrets out.
"""
