"""A fingerprint of what a function's source says, however it is laid out."""

import ast
import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from goldtrace._outline import Dotted, Finder, Module, definitions_used, names_used
from goldtrace_schemas.canonical import fingerprint


def path_of(function: Callable[..., Any]) -> str:
    """Name a function or class as module:qualified name. A script is named as its module."""
    function = getattr(function, "func", function)  # functools.partial
    named = function if hasattr(function, "__qualname__") else type(function)
    module = str(getattr(named, "__module__", ""))
    if module == "__main__":
        script = sys.modules[module]
        spec, file = getattr(script, "__spec__", None), getattr(script, "__file__", module)
        module = spec.name if spec else Path(file).stem
    return f"{module}:{named.__qualname__}"


def source_hash(function: Callable[..., Any]) -> str | None:
    """With the project's code that it uses. None where there is no source to read."""
    function = getattr(function, "func", function)  # functools.partial
    try:
        named = inspect.unwrap(function if hasattr(function, "__name__") else type(function))
        scope = getattr(named, "__globals__", None) or vars(sys.modules[named.__module__])
        module = Module(Path(inspect.getfile(named)), scope.get("__package__") or "")
        owner = named.__qualname__.rpartition(".")[0]
        return _source_hash(getattr(named, "__code__", named), module, owner)
    except Exception:
        return None


@functools.lru_cache(maxsize=256)  # some apps define their tools anew for every request
def _source_hash(code: Any, module: Module, owner: str) -> str:
    source = inspect.getsource(code)
    # Nested in a block rather than dedented, which would alter its multi-line strings.
    indented = source[0].isspace()
    tree: Any = ast.parse(f"if True:\n{source}" if indented else source)
    own = tree.body[0].body if indented else tree.body
    used = []
    if module.file.is_file():  # a notebook's cell is not one
        used = hashes_of(module, names_used(own, owner), _neighbours(module))
    return fingerprint([*_shape(own), *used])


def hashes_of(module: Module, names: Iterable[Dotted], find: Finder) -> list[str]:
    """Of the definitions of these names, and of all in the project that they use."""
    return sorted({fingerprint(_shape(each)) for each in definitions_used(module, names, find)})


def _neighbours(module: Module) -> Finder:
    """The modules beside this one or its package. Among installed libraries, the package alone."""
    packages = module.package.split(".") if module.package else []
    root = module.file.absolute().parents[len(packages)]
    among_libraries = any(root.glob("*.dist-info"))

    @functools.cache
    def find(name: str) -> Module | None:
        parts = name.split(".")
        if among_libraries and parts[:1] != packages[:1]:
            return None
        if (file := root.joinpath(*parts, "__init__.py")).is_file():
            return Module(file, name)
        file = root.joinpath(*parts).with_suffix(".py")
        return Module(file, name.rpartition(".")[0]) if file.is_file() else None

    return find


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
