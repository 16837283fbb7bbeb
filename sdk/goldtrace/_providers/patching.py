"""Wrap a library's method once the app imports it, without being the one to import it."""

from collections.abc import Callable
from typing import Any

import wrapt  # type: ignore[import-untyped]

from goldtrace._spans import warn_once

# Takes the original bound method, the instance, and the call's arguments and keywords.
Wrapper = Callable[[Any, Any, tuple[Any, ...], dict[str, Any]], Any]


def wrap(module: str, method: str, wrapper: Wrapper) -> None:
    """`method` is `Class.name`. A version of the library that lacks it is reported, and runs on."""

    def patch(imported: Any) -> None:
        try:
            wrapt.wrap_function_wrapper(imported, method, wrapper)
        except Exception:
            warn_once(
                f"Goldtrace cannot fully trace this version of {module}, which has no {method}. "
                "Upgrade the library or Goldtrace."
            )

    wrapt.register_post_import_hook(patch, module)


def argument(args: tuple[Any, ...], kwargs: dict[str, Any], position: int, name: str) -> Any:
    return args[position] if len(args) > position else kwargs.get(name)
