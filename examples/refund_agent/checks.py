"""A right answer can be worded in many ways, so this compares only the money in it."""

import re


def amounts_in(text: str) -> set[float]:
    return {float(amount) for amount in re.findall(r"\$(\d+(?:\.\d+)?)", text)}


def quotes_the_amount(output: str, expected: str) -> tuple[bool, str]:
    approved, quoted = amounts_in(expected), amounts_in(output)
    right = not approved or bool(approved & quoted)
    return right, f"it quotes {sorted(quoted)}, approved {sorted(approved)}"
