"""Loading a JSON Schema, with the local files that it refers to. Nothing is ever fetched."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from jsonschema import Draft202012Validator, SchemaError, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.yaml_reader import read_yaml


@dataclass(frozen=True)
class Schema:
    validator: Validator
    documents: list[dict[str, Any]]  # the schema first, then those that it refers to

    def best_error(self, value: Any) -> ValidationError | None:
        error: ValidationError | None = best_match(self.validator.iter_errors(value))
        return error


def load_schema(source: str | dict[str, Any], base_dir: Path | None) -> Schema:
    """With no `base_dir`, no file is read."""
    folder = base_dir
    if isinstance(source, dict):
        root = _checked(source, "the schema")
    elif base_dir is None:
        raise GoldtraceError("a case's check may not read a file; write the schema itself there")
    else:
        root, folder = _read(base_dir / source), (base_dir / source).parent
    loader = _Loader(folder)
    loader.add("", root)
    loader.check_references()
    kind = validator_for(root, default=Draft202012Validator)
    return Schema(kind(root, registry=loader.registry), loader.documents)


class _Loader:
    def __init__(self, folder: Path | None) -> None:
        self.registry: Registry[Any] = Registry()
        self.documents: list[dict[str, Any]] = []
        self._folder = folder
        self._references: list[tuple[str, str]] = []

    def add(self, uri: str, document: dict[str, Any], file_name: str = "") -> None:
        resource = Resource.from_contents(document, default_specification=DRAFT202012)
        self.registry = self.registry.with_resource(uri, resource).crawl()
        self.documents.append(document)
        for base, reference in _references(resource, uri):
            self._references.append((base, reference))
            target = urldefrag(urljoin(base, reference)).url
            relative = urlsplit(reference)
            is_file = relative.path and not relative.scheme and not relative.netloc
            if is_file and self._folder and target not in self.registry:
                name = str(Path(file_name).parent / unquote(relative.path))
                self.add(target, _read(self._folder / name), name)

    def check_references(self) -> None:
        for base, reference in self._references:
            try:
                self.registry.resolver(base).lookup(reference)
            except Unresolvable:
                raise GoldtraceError(
                    f"the schema's $ref {reference!r} leads nowhere, and nothing is ever fetched; "
                    "define it under $defs, or in a file beside the schema file"
                ) from None


def _references(resource: Resource[Any], base: str) -> Iterator[tuple[str, str]]:
    base = urljoin(base, resource.id() or "")
    if isinstance(resource.contents, dict) and "$ref" in resource.contents:
        yield base, resource.contents["$ref"]
    for part in resource.subresources():
        yield from _references(part, base)


def _read(path: Path) -> dict[str, Any]:
    try:
        content = path.read_bytes()
        if path.suffix.lower() in (".yaml", ".yml"):
            document = read_yaml(content.decode("utf-8-sig"), path.name).value
        else:
            document = json.loads(content)
    except OSError as error:
        raise GoldtraceError(
            f"cannot read {path} ({error.strerror}); paths start at the suite's folder"
        ) from None
    except (ValueError, RecursionError, GoldtraceError) as error:
        raise GoldtraceError(f"the schema {path} does not parse; mend it: {error}") from None
    return _checked(document, str(path))


def _checked(document: Any, name: str) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise GoldtraceError(f'{name} must hold one object, such as {{"type": "object"}}')
    try:
        json.dumps(document, allow_nan=False, sort_keys=True)
    except (TypeError, ValueError) as error:
        raise GoldtraceError(f"{name} is not JSON; quote or remove the value: {error}") from None
    try:
        Draft202012Validator({"properties": {"$schema": {"type": "string"}}}).validate(document)
        validator_for(document, default=Draft202012Validator).check_schema(document)
    except (SchemaError, ValidationError) as error:
        raise GoldtraceError(
            f"{name} is not a valid JSON Schema; mend {error.json_path}: {error.message}"
        ) from None
    return document
