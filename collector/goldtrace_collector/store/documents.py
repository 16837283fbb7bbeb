"""The JSON bodies that the collector itself keeps as content."""

import json
from typing import Self

from goldtrace_schemas.errors import refuse_newer
from goldtrace_schemas.model import Model

_FORMAT = 1


class StoredJson(Model):
    format: int = _FORMAT

    def encode(self) -> bytes:
        # Unlike pydantic's, this JSON can carry half a surrogate pair.
        return json.dumps(self.model_dump()).encode()

    @classmethod
    def decode(cls, body: bytes) -> Self:
        fields = json.loads(body)
        refuse_newer("A stored review, flag or note", fields["format"], _FORMAT)
        return cls.model_validate(fields)
