"""A tool's recorded error as an exception again, so that the app's handlers see what they saw."""

import ast
import builtins
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any


def rebuild(type_name: str | None, message: str, function: Callable[..., Any]) -> Exception:
    module, _, name = (type_name or "RuntimeError").rpartition(".")
    namesake: type[Exception] = type(name, (Exception,), {})
    kind = _find(module, name, function) or namesake
    text: Any = message.removeprefix(f"{type_name}: ").removeprefix(f"{name}: ")
    if issubclass(kind, KeyError):  # whose text is its key's repr
        with suppress(ValueError, SyntaxError):
            text = ast.literal_eval(text)
    with suppress(Exception):
        error = kind(text)
        if isinstance(error, KeyError) or str(error) == text:
            return error
    # Its constructor wants more than a message, or words the message itself.
    with suppress(TypeError):
        plain = {"__init__": Exception.__init__, "__str__": Exception.__str__}
        kind = type(name, (kind,), plain | {"__module__": kind.__module__})
        return kind(text)
    return namesake(text)


def _find(module: str, name: str, function: Callable[..., Any]) -> type[Exception] | None:
    """Of several classes with that name, the one that the tool's own module is nearest to."""
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    named = [kind for kind in _descendants(Exception) if kind.__name__ == name]
    imported = {each.__name__ for each in list(namespace.values()) if inspect.ismodule(each)}

    def distance(kind: type[Exception]) -> list[bool]:
        return [
            kind.__module__ != module,
            kind is not namespace.get(name),
            kind is not getattr(builtins, name, None),
            kind.__module__.partition(".")[0] not in imported,
        ]

    return min(named, key=distance, default=None)


def _descendants(kind: type[Exception]) -> Iterator[type[Exception]]:
    yield kind
    for child in type.__subclasses__(kind):
        yield from _descendants(child)
