"""Choosing what to review. All but `picks` and `words` load numpy, so import them on demand."""
