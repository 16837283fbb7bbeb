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
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import cache
from typing import Any, ClassVar, Self, TypeVar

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

M = TypeVar("M", bound=BaseModel)


class _Entries:
    """How much of a document's `shared` list has been repeated so far."""

    def __init__(self, most_repeated_bytes: float) -> None:
        self._sizes: list[int] = []
        self._uses: list[int] = []
        self._spare_bytes = most_repeated_bytes

    def __len__(self) -> int:
        return len(self._sizes)

    def add(self, size: int) -> int:
        self._sizes.append(size)
        self._uses.append(0)
        return len(self) - 1

    def use(self, position: int) -> bool:
        """Count one use of an entry, unless that would pass a limit."""
        if uses := self._uses[position]:
            if uses >= MOST_USES or self._sizes[position] > self._spare_bytes:
                return False
            self._spare_bytes -= self._sizes[position]
        self._uses[position] = uses + 1
        return True


class SharedReader:
    """Validates the parts of one document, fetching the entries of `shared` that they name."""

    def __init__(
        self,
        document: type["SharingDocument"],
        sizes: Iterable[int],
        entry_at: Callable[[int], Any],
    ) -> None:
        self._entries = _Entries(document.most_repeated_bytes)
        for size in sizes:
            self._entries.add(size)
        self._entry_at = entry_at
        self._validated: dict[int, Any] = {}

    def read(self, validate: Callable[[Any], M], fields: Any) -> M:
        """The uses of an entry add up over all calls, but no entry is kept between them."""
        token = _reading.set(self)
        try:
            return validate(fields)
        finally:
            _reading.reset(token)
            self._validated.clear()

    def resolve(self, items: list[Any], validate: ValidatorFunctionWrapHandler) -> list[Any]:
        resolved = []
        for item in items:
            if not isinstance(item, int | list):
                resolved.append(item)
                continue
            for position in _positions(item, len(self._entries)):
                if not self._entries.use(position):
                    raise ValueError(f"entry {position} of `shared` is repeated too often; copy it")
                if position not in self._validated:
                    [self._validated[position]] = validate([self._entry_at(position)])
                resolved.append(self._validated[position])
        return resolved


_reading: ContextVar[SharedReader | None] = ContextVar("shared_reader", default=None)


def _resolve(items: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    reader = _reading.get()
    if reader is None or not isinstance(items, list):
        return validate(items)
    return validate(reader.resolve(items, validate))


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
        shared = fields[SHARED_KEY]
        reader = SharedReader(cls, (len(_spelling(each)) for each in shared), shared.__getitem__)
        own = {key: value for key, value in fields.items() if key != SHARED_KEY}
        return reader.read(validate, own)


@cache
def _shared_fields(model: type[BaseModel]) -> set[str]:
    return {name for name, field in model.model_fields.items() if SHARED in field.metadata}


class SharedWriter:
    """Dumps the parts of one document, and gathers the `shared` list that they refer to."""

    def __init__(self, document: type[SharingDocument]) -> None:
        self._entries = _Entries(document.most_repeated_bytes)
        self._values: list[Any] = []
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
        return {SHARED_KEY: self._values} if self._values else {}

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
        position = self._positions[spelling] = self._entries.add(len(spelling))
        self._values.append(item)
        self._entries.use(position)
        self.size += len(spelling)
        return position


_spelling = json.JSONEncoder(default=repr, check_circular=False).encode
