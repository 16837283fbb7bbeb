"""JMESPath expressions that pick a part of a value."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from goldtrace_evaluators.values import MISSING

_DOTTED_NAMES = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", re.ASCII)


@lru_cache(maxsize=1024)
def compile_path(path: str) -> Callable[[Any], Any]:
    """A function that gives the value at `path`, or MISSING. Raises ValueError for a bad path."""
    if _DOTTED_NAMES.fullmatch(path):
        # Quicker than the interpreter, and it can tell a null from an absent key.
        return partial(_follow, path.split("."))

    import jmespath

    try:
        expression = jmespath.compile(path)
    except jmespath.exceptions.JMESPathError:
        raise ValueError(
            f"{path!r} is not a JMESPath expression; write it like lead.label or items[0].name, "
            'with no leading $ and with unusual keys in double quotes: "next-action"'
        ) from None
    _check_functions(expression.parsed, path)

    def search(value: Any) -> Any:
        try:
            found = expression.search(value)
        except jmespath.exceptions.JMESPathTypeError:
            return MISSING
        return MISSING if found is None else found

    return search


def _follow(keys: list[str], value: Any) -> Any:
    for key in keys:
        if not isinstance(value, dict):
            return MISSING
        value = value.get(key, MISSING)
    return value


def _check_functions(node: Any, path: str) -> None:
    """JMESPath itself finds an unknown function only when a search reaches it."""
    from jmespath.functions import Functions

    if not isinstance(node, dict):
        return
    known = Functions.FUNCTION_TABLE
    if node["type"] == "function_expression" and node["value"] not in known:
        raise ValueError(
            f"{path!r} calls {node['value']}(), which JMESPath lacks; "
            f"it has {', '.join(sorted(known))}"
        )
    for child in node["children"]:
        _check_functions(child, path)
