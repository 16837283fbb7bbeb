"""Score an output in four layers: format, rules, golden cases, judge.

The `registry` turns a suite's settings into checks, each a `check.Check` from `checks`. The
`scorer` gives every check a case and its new trace, cheapest layer first, and returns their scores.
Checks that ask a model do so through `judging`.

No name here is public: evaluators are configured in a suite, and yours need no import from here.
"""

__all__: list[str] = []
