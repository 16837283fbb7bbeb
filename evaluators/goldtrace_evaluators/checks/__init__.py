"""The evaluator types, a module for each family.

A type is a model of its settings and a `Check`, joined by `@evaluator`. The `registry` imports
every module here, so a new one needs no line elsewhere. CONTRIBUTING.md has an example.
"""
