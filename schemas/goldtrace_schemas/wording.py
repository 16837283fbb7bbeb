"""Phrases and figures that every component's messages use."""

import difflib
import json
from collections.abc import Iterable, Sequence
from typing import Any


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def amount(value: float | None, unit: str) -> str:
    if value is None:
        return "–"
    match unit:
        case "rate":
            # A rate with any failure in it must not be rounded up to 100%.
            points = min(value * 100, 99.9) if value < 1 else value * 100
            return f"{points:.1f}".removesuffix(".0") + "%"
        case "ms" if value >= 1000:
            return f"{value / 1000:.2f} s"
        case "ms":
            return f"{value:.0f} ms" if value >= 10 or value == 0 else f"{value:.1f} ms"
        case "score":
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        case "usd":
            return f"${value:,.2f}" if value >= 0.1 or value == 0 else f"${_small(value)}"
    return f"{value:,.0f} {unit}"


def as_text(value: Any, *, indent: int | None = None, compact: bool = False) -> str:
    """Give a text as it is, and any other value as JSON."""
    if isinstance(value, str):
        return value
    separators = (",", ":") if compact else None
    return json.dumps(value, ensure_ascii=False, indent=indent, separators=separators, default=str)


def one_line(value: Any, width: int) -> str:
    text = " ".join(as_text(value).split())
    return text if len(text) <= width else text[: width - 1] + "…"


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or else all of them."""
    known = sorted(choices)
    if near := difflib.get_close_matches(word.lower(), known, n=1):
        return f"Did you mean {near[0]}?"
    return f"Choose from: {', '.join(known)}." if known else "There are none."


def _small(value: float) -> str:
    return f"{float(f'{value:.3g}'):.10f}".rstrip("0")
