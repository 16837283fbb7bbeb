"""Makes the attempts that the gate asks for, and puts the run together.

`context` opens the suite's cases, candidate and baseline. The `runner` gives the gate a `sampler`,
which runs each case within the `budget`, notes the outcome in the `journal`, and scores it.
`coverage_rules` and `tool_rules` add what no score shows. `freeze`, `rescore` and `calibrate` use
the same parts for the commands of those names.
"""
