"""What a candidate is compared with. See docs/gate.md."""
