"""What takes a value's place: the same for the same value and key, and of the same shape.

Each built-in kind carries a mark that no real value has. A second pass leaves it alone, even with
another key.
"""

import hashlib
import re
import string
from collections.abc import Iterator

from goldtrace_traces.redaction.escapes import Edit

SECRET = re.compile(r"[\w-]{0,16}REDACTED[A-Z]{12}[A-Z.]*", re.ASCII)
EMAIL = re.compile(r"redacted-[a-z]{12}")
PHONE_MARK = "000"  # after the first digit, where no numbering plan has it
CARD_MARK = "9999"  # no international card scheme's
NUMBER = re.compile(r"99990000[0-9]{7}")  # below 2**53, so JavaScript keeps it exact


class StandIns:
    def __init__(self, key: bytes) -> None:
        self._key = hashlib.sha256(key).digest()

    def _noise(self, value: str, length: int) -> bytes:
        return hashlib.shake_256(self._key + value.encode(errors="surrogatepass")).digest(length)

    def _draw(self, value: str, alphabet: str, length: int) -> str:
        return "".join(alphabet[byte % len(alphabet)] for byte in self._noise(value, length))

    def secret(self, value: str) -> str:
        """Never shorter than 20 characters, so that it does not tell a password's length."""
        if SECRET.fullmatch(value):
            return value
        tail = value[20:200]
        letters = self._draw(value, string.ascii_uppercase, 12 + len(tail))
        rest = (old if old == "." else new for old, new in zip(tail, letters[12:], strict=True))
        return f"REDACTED{letters[:12]}{''.join(rest)}"

    def number(self, digits: str) -> str:
        """For a secret that must stay a number."""
        if NUMBER.fullmatch(digits):
            return digits
        return "99990000" + self._draw(digits, string.digits, 7)

    def mailbox(self, mailbox: str, domain: str) -> str:
        if EMAIL.fullmatch(mailbox) or SECRET.fullmatch(mailbox):
            return mailbox
        return "redacted-" + self._draw(f"{mailbox}@{domain}".lower(), string.ascii_lowercase, 12)

    def phone(self, digits: str) -> str:
        if digits[1:].startswith(PHONE_MARK):
            return digits
        return digits[0] + PHONE_MARK + self._draw(digits, string.digits, len(digits) - 4)

    def card(self, digits: str) -> str:
        body = CARD_MARK + self._draw(digits, string.digits, len(digits) - 5)
        return next(body + check for check in string.digits if passes_luhn(body + check))

    def same_shape(self, value: str, offset: int) -> Iterator[Edit]:
        """Letters for letters and digits for digits. A number gains no leading zero."""
        noise = self._noise(value, len(value))
        for index, old in enumerate(value):
            if old.isdigit():
                leading = not value[index - 1 : index].isdigit()
                alphabet = string.digits if not leading else "0" if old == "0" else "123456789"
            elif old.isalpha():
                alphabet = string.ascii_uppercase if old.isupper() else string.ascii_lowercase
            else:
                continue
            yield offset + index, offset + index + 1, alphabet[noise[index] % len(alphabet)]


def passes_luhn(digits: str) -> bool:
    doubled = sum(sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (doubled + sum(map(int, digits[::-2]))) % 10 == 0
