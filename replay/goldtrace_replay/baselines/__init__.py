"""What a candidate is compared with. See docs/baselines.md."""
