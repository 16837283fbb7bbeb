"""Score an output in four layers: format, rules, golden cases, judge.

No name here is public: evaluators are configured in a suite, and a custom one is a plain function.
"""

__all__: list[str] = []
