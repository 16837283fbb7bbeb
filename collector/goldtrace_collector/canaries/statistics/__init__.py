"""How a canary is judged. The method and its error rates are in docs/canary.md."""
