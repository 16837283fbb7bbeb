"""Text that can be written as UTF-8."""

import re

_HALF_SURROGATE = re.compile("[\ud800-\udfff]")


def whole_characters(text: str) -> str:
    """Half a surrogate pair has no UTF-8 form, so it becomes the replacement character."""
    return text if text.isascii() else _HALF_SURROGATE.sub("\ufffd", text)
