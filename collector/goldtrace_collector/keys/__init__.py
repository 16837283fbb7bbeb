"""API keys, browser sessions, and what a caller may do with them."""
