"""The evaluator types, a module for each family."""
