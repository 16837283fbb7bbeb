"""Run a candidate over a dataset and decide whether it may ship."""
