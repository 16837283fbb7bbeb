"""The JSON bodies that the collector itself keeps as content."""

import json
from typing import Self

from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.model import Model

_FORMAT = 1


class Document(Model):
    format: int = _FORMAT

    def encode(self) -> bytes:
        # Unlike pydantic's, this JSON can carry half a surrogate pair.
        return json.dumps(self.model_dump()).encode()

    @classmethod
    def decode(cls, body: bytes) -> Self:
        fields = json.loads(body)
        if fields["format"] > _FORMAT:
            raise GoldtraceError(
                f"A newer Goldtrace wrote a review, flag or note (format {fields['format']}). "
                "Upgrade this one."
            )
        return cls.model_validate(fields)
