"""A fingerprint of what a function's source says, however it is laid out."""

import ast
import inspect
from collections.abc import Callable
from typing import Any

from goldtrace_schemas.canonical import fingerprint


def source_hash(function: Callable[..., Any]) -> str | None:
    """None where there is no source to read, as in an interactive session."""
    function = getattr(function, "func", function)  # functools.partial
    try:
        source = inspect.getsource(function if hasattr(function, "__name__") else type(function))
        # Nested in a block rather than dedented, which would alter its multi-line strings.
        indented = source[0].isspace()
        tree: Any = ast.parse(f"if True:\n{source}" if indented else source)
        return fingerprint(_shape(tree.body[0].body if indented else tree.body))
    except Exception:
        return None


def _shape(node: Any) -> Any:
    """Unlike `ast.dump`, the same on every Python version, whose new fields start out empty."""
    if isinstance(node, list):
        return [_shape(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return repr(node) if not isinstance(node, str) else node
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    fields = dict(ast.iter_fields(node))
    if isinstance(node, ast.JoinedStr):  # some versions pad f-strings with empty parts
        fields["values"] = [part for part in node.values if getattr(part, "value", None) != ""]
    kept = {name: _shape(value) for name, value in fields.items() if value not in (None, [])}
    return [type(node).__name__, kept]


def _is_docstring(node: Any) -> bool:
    return (
        isinstance(node, ast.Expr)
        and isinstance(node.value, ast.Constant)
        and isinstance(node.value.value, str)
    )
