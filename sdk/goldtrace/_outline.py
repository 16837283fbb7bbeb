"""Which of a project's definitions a piece of code uses, read from source alone.

Values are never looked at: those differ between production and a replay of the same code.
"""

import ast
import functools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple

MAX_MODULES = 32
_LONGEST_NAME = 8  # or two imports that lead to each other could lengthen one for ever

Dotted = tuple[str, ...]

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Module(NamedTuple):
    file: Path
    package: str  # where its relative imports start


# Gives the module of that name, if it belongs to the project.
Finder = Callable[[str], Module | None]


def definitions_used(
    start: Module, names: Iterable[Dotted], find: Finder
) -> Iterator[list[ast.stmt] | Dotted]:
    """The statements behind each name and all that they use; for a library's, its import path."""
    outlines: dict[Module, _Outline] = {}
    pending = deque((start, name) for name in sorted(names))
    seen: set[tuple[Module, Dotted]] = set()
    given: set[tuple[Module, str]] = set()
    while pending:
        module, name = place = pending.popleft()
        if place in seen or (module not in outlines and len(outlines) == MAX_MODULES):
            continue
        seen.add(place)
        if module not in outlines:
            outlines[module] = _outline(module, module.file.read_bytes())
        outline, head = outlines[module], name[0]
        if head in outline.bindings and (module, head) not in given:
            given.add((module, head))
            yield outline.bindings[head]
            used = names_used(outline.bindings[head], head.rpartition(".")[0])
            pending += ((module, each) for each in sorted(used))
        for origin in sorted(outline.imports.get(head, ())):
            found = _place_of((*origin, *name[1:]), find)
            if found:
                pending.append((found[0], found[1][:_LONGEST_NAME]))
            elif not find(".".join(origin)):
                yield origin
        stars = (find(".".join(origin)) for origin in sorted(outline.imports.get("*", ())))
        pending += ((other, name) for other in stars if other)


def names_used(statements: Iterable[ast.stmt], owner: str) -> set[Dotted]:
    """`self.limit` in a method of the class `owner` is the one name `owner.limit`."""
    used: set[Dotted] = set()
    for statement in statements:
        nodes = list(ast.walk(statement))
        local = _local_names(nodes) if isinstance(statement, _DEFINITIONS[:2]) else set()
        inner = {node.value for node in nodes if isinstance(node, ast.Attribute)}
        for name in filter(None, (_dotted(node) for node in nodes if node not in inner)):
            if name[0] in ("self", "cls") and len(name) > 1:
                used.add((f"{owner}.{name[1]}",))
            elif name[0] not in local:
                used.add(name)
    return used


def _local_names(nodes: list[ast.AST]) -> set[str]:
    parameters = {node.arg for node in nodes if isinstance(node, ast.arg)}
    assigned = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    shared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    defaults = {
        part.id
        for node in nodes
        if isinstance(node, ast.arguments)
        for part in ast.walk(node)
        if isinstance(part, ast.Name)
    }
    return (parameters | assigned) - shared - defaults


def _dotted(node: ast.AST) -> Dotted:
    if isinstance(node, ast.Attribute) and (owner := _dotted(node.value)):
        return (*owner, node.attr)
    return (node.id,) if isinstance(node, ast.Name) else ()


def _place_of(path: Dotted, find: Finder) -> tuple[Module, Dotted] | None:
    for length in range(len(path) - 1, 0, -1):
        if module := find(".".join(path[:length])):
            return module, path[length:]
    return None


class _Outline:
    """A module's statements by the name that each binds, and what its imports stand for."""

    def __init__(self, module: Module, source: bytes) -> None:
        try:
            tree = ast.parse(source)
        except SyntaxError:  # in a module that is imported late; its definitions count as gone
            tree = ast.Module([], [])
        self.imports: dict[str, set[Dotted]] = defaultdict(set)
        self.bindings: dict[str, list[ast.stmt]] = defaultdict(list)
        for name, origin in _imports(tree, module.package):
            self.imports[name].add(tuple(origin.split(".")))
        for statement in _top_level(tree.body):
            for name in _bound(statement) | (_changed(statement) - self.imports.keys()):
                self.bindings[name].append(statement)
            if isinstance(statement, ast.ClassDef):
                for name, member in _members(statement):
                    self.bindings[f"{statement.name}.{name}"].append(member)


_outline = functools.lru_cache(maxsize=MAX_MODULES)(_Outline)


def _imports(tree: ast.Module, package: str) -> Iterator[tuple[str, str]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                yield (alias.asname, alias.name) if alias.asname else (top, top)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield alias.asname or alias.name, f"{origin}.{alias.name}".removesuffix(".*")


def _top_level(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Without the script under `if __name__ == "__main__"`, which no import runs."""
    for statement in body:
        if not (isinstance(statement, ast.If) and "__name__" in ast.unparse(statement.test)):
            yield statement


def _bound(node: ast.AST) -> set[str]:
    if isinstance(node, _DEFINITIONS):
        return {node.name}
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return {node.id}
    if isinstance(node, ast.comprehension):
        return set()
    return {name for child in ast.iter_child_nodes(node) for name in _bound(child)}


def _changed(node: ast.AST) -> set[str]:
    """`INDEX` in `INDEX["a"] = 1` and `INDEX.add("a")`."""
    if isinstance(node, _DEFINITIONS):
        return set()
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return set(_dotted(node.value.func)[:-1][:1])
    if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store):
        return set(_dotted(node.value)[:1])
    return {name for child in ast.iter_child_nodes(node) for name in _changed(child)}


def _members(definition: ast.ClassDef) -> Iterator[tuple[str, ast.stmt]]:
    for statement in definition.body:
        yield from ((name, statement) for name in _bound(statement))
    for node in ast.walk(definition):
        if isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            for name in map(_dotted, targets):
                if len(name) == 2 and name[0] == "self":
                    yield name[1], node
