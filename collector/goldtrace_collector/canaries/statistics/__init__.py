"""How a canary is judged. The method and its error rates are in docs/canary.md.

Requests become independent `observations`. `betting` tests them, with running totals kept in
`books`. `assessment` turns the bets into a move, `evidence` words it, and `forecast` estimates how
much more traffic is needed.
"""
