"""Match a call against a recording from which secrets were removed."""

import functools
import re
from typing import Any

# What `goldtrace_traces.redaction` and a frozen baseline put in a secret's place. The worker does
# not import those, since their detectors are slow to load.
_SECRET = r"\[secret\]|[\w-]{0,16}REDACTED[A-Z]{12}[A-Z.]*"
_NUMBER = r"(?<!\d)9999(?:[ -]?\d){9,15}(?!\d)"  # a card's, or a secret that is a number
_REMOVED = re.compile(f"({_SECRET}|{_NUMBER})", re.ASCII)
_ANY = re.compile(rf"\[secret\]|REDACTED[A-Z]{{12}}|redacted-[a-z]{{12}}|{_NUMBER}")


def has_stand_in(json_text: str) -> bool:
    return _ANY.search(json_text) is not None


def with_secrets_of(actual: Any, recorded: Any, sources: str) -> Any:
    """Give `recorded`, with the actual value wherever the two differ only by a removed secret.

    A card number must also occur in `sources`, the text of the case's input, or any card would do.
    """
    if isinstance(recorded, dict) and isinstance(actual, dict):
        return {k: with_secrets_of(actual.get(k), item, sources) for k, item in recorded.items()}
    if isinstance(recorded, list) and isinstance(actual, list) and len(recorded) == len(actual):
        return [with_secrets_of(*pair, sources) for pair in zip(actual, recorded, strict=True)]
    if type(recorded) is not type(actual) or not isinstance(recorded, str | int):
        return recorded
    pattern = _pattern(str(recorded))
    if not pattern or not (found := pattern.fullmatch(str(actual))):
        return recorded
    removed = zip(_REMOVED.findall(str(recorded)), found.groups(), strict=True)
    return actual if all(_may_be(old, new, sources) for old, new in removed) else recorded


def _may_be(stand_in: str, value: str, sources: str) -> bool:
    if _REMOVED.search(value):
        return value == stand_in  # another stand-in is another secret
    is_card = stand_in.startswith("9999") and not stand_in.startswith("99990000")
    return value in sources if is_card else True


@functools.lru_cache(maxsize=1024)
def _pattern(recorded: str) -> re.Pattern[str] | None:
    parts = _REMOVED.split(recorded) if _ANY.search(recorded) else [recorded]
    if len(parts) == 1:
        return None
    # Each gap ends at the first occurrence of the text after it, so matching never backtracks.
    *middle, last = map(re.escape, parts[2::2])
    gaps = "".join(f"(?>(.+?){text})" for text in middle)
    return re.compile(f"{re.escape(parts[0])}{gaps}(.+){last}", re.DOTALL)
