"""How a stored case, run or frozen baseline holds each message once.

An agent sends its whole history with every model call, so most of a recording is repeats. In a
file, the distinct messages and tool definitions stand in one list, under the document's key
`shared`, and a model call names them by position: `"messages": [[0, 3], 7]` means entries 0 to 3,
then entry 7. A message may also be written in place, as format 1 has it.

This is only a spelling. Models in memory and hashes are the same either way, except that the calls
of a document that was read share their `Message` objects, so copy a message before changing it.
"""

import json
import math
from contextvars import ContextVar
from functools import cache
from typing import Any, ClassVar, Self

from pydantic import (
    BaseModel,
    ModelWrapValidatorHandler,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from goldtrace_schemas.model import Model

SHARED_KEY = "shared"
# A small file must not stand for a huge one. After this many uses, a writer starts another copy.
MOST_USES = 100


class _Entries:
    """A document's `shared` list, and how much of it has been repeated so far."""

    def __init__(self, most_repeated_bytes: float) -> None:
        self.values: list[Any] = []
        self._sizes: list[int] = []
        self._uses: list[int] = []
        self._spare_bytes = most_repeated_bytes

    def add(self, value: Any, size: int) -> int:
        self.values.append(value)
        self._sizes.append(size)
        self._uses.append(0)
        return len(self.values) - 1

    def use(self, position: int) -> bool:
        """Count one use of an entry, unless that would pass a limit."""
        if uses := self._uses[position]:
            if uses >= MOST_USES or self._sizes[position] > self._spare_bytes:
                return False
            self._spare_bytes -= self._sizes[position]
        self._uses[position] = uses + 1
        return True


_reading: ContextVar[_Entries | None] = ContextVar("shared_entries", default=None)


def _resolve(items: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    entries = _reading.get()
    if entries is None or not isinstance(items, list):
        return validate(items)
    resolved = []
    for item in items:
        if not isinstance(item, int | list):
            resolved.append(item)
            continue
        for position in _positions(item, len(entries.values)):
            if not entries.use(position):
                raise ValueError(f"entry {position} of `shared` is repeated too often; copy it")
            if not isinstance(entries.values[position], BaseModel):
                [entries.values[position]] = validate([entries.values[position]])
            resolved.append(entries.values[position])
    return validate(resolved)


def _positions(reference: int | list[Any], count: int) -> range:
    match [reference, reference] if isinstance(reference, int) else reference:
        case [int(first), int(last)] if 0 <= first <= last < count:
            return range(first, last + 1)
    raise ValueError(f"{str(reference)[:40]} names none of the {count} entries of `shared`")


# Annotate a model's list field with this to let its items be stored in `shared`.
SHARED = WrapValidator(_resolve)


class SharingDocument(Model):
    """A model that is stored by itself, and reads a `shared` list if it is given one."""

    most_repeated_bytes: ClassVar[float] = math.inf

    @model_validator(mode="wrap")
    @classmethod
    def _read_shared(cls, fields: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(fields, dict) or not isinstance(fields.get(SHARED_KEY), list):
            return validate(fields)
        entries = _Entries(cls.most_repeated_bytes)
        for value in fields[SHARED_KEY]:
            entries.add(value, len(_spelling(value)))
        token = _reading.set(entries)
        try:
            return validate({key: value for key, value in fields.items() if key != SHARED_KEY})
        finally:
            _reading.reset(token)


@cache
def _shared_fields(model: type[BaseModel]) -> set[str]:
    return {name for name, field in model.model_fields.items() if SHARED in field.metadata}


class SharedWriter:
    """Dumps the parts of one document, and gathers the `shared` list that they refer to."""

    def __init__(self, document: type[SharingDocument]) -> None:
        self._entries = _Entries(document.most_repeated_bytes)
        self._positions: dict[str, int] = {}
        self.has_repeats = False
        self.size = 0  # of the shared list, as JSON

    def dump(self, model: BaseModel, **options: Any) -> dict[str, Any]:
        """Like `model_dump`, with defaults left out and with positions in place of messages."""
        dumped = model.model_dump(exclude_defaults=True, **options)
        self._share_within(model, dumped)
        return dumped

    def shared(self) -> dict[str, list[Any]]:
        """What to add to the document, once all its parts are dumped."""
        return {SHARED_KEY: self._entries.values} if self._entries.values else {}

    def _share_within(self, value: Any, dumped: Any) -> None:
        # Following the models, and not the keys, leaves a user's own "messages" alone.
        if isinstance(value, BaseModel):
            shared = _shared_fields(type(value))
            for name, part in dumped.items():
                if name in shared:
                    dumped[name] = self._references(part)
                elif part and type(part) in (list, dict):
                    self._share_within(getattr(value, name), part)
        elif isinstance(value, list | dict):
            pairs = (
                (value.values(), dumped.values()) if isinstance(value, dict) else (value, dumped)
            )
            for item, dumped_item in zip(*pairs, strict=False):
                if isinstance(item, BaseModel):
                    self._share_within(item, dumped_item)

    def _references(self, items: list[Any]) -> list[int | list[int]]:
        ranges: list[list[int]] = []
        for position in map(self._position, items):
            if ranges and ranges[-1][1] == position - 1:
                ranges[-1][1] = position
            else:
                ranges.append([position, position])
        return [first if first == last else [first, last] for first, last in ranges]

    def _position(self, item: Any) -> int:
        spelling = _spelling(item)
        position = self._positions.get(spelling)
        if position is not None and self._entries.use(position):
            self.has_repeats = True
            return position
        position = self._positions[spelling] = self._entries.add(item, len(spelling))
        self._entries.use(position)
        self.size += len(spelling)
        return position


_spelling = json.JSONEncoder(default=repr, check_circular=False).encode
