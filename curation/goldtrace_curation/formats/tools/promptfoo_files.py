"""What a promptfoo file refers to. Only data is read, and only from the project's own folders."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from goldtrace_curation.formats.documents import YAML, open_document
from goldtrace_curation.formats.rows import Notes, read_text
from goldtrace_curation.formats.tools.promptfoo_assertions import NotCarriedError
from goldtrace_schemas.errors import GoldtraceError

FILE = "file://"

_TEXT = (".txt", ".md")


@dataclass(frozen=True)
class References:
    path: Path
    config: dict[str, Any]
    notes: Notes
    _loaded: dict[Path, Any] = field(default_factory=dict)

    def files(self, reference: str, suffixes: tuple[str, ...]) -> list[Path]:
        name = reference.removeprefix(FILE)
        if "://" in name or Path(name).suffix.lower() not in suffixes:
            raise NotCarriedError(f"{reference} is not a {' or '.join(suffixes)} file here")
        folder = self.path.parent.resolve()
        is_pattern = "*" in name and not Path(name).is_absolute()
        try:
            named = sorted(folder.glob(name)) if is_pattern else [folder / name]
            found = [path.resolve() for path in named]
        except ValueError as error:
            raise GoldtraceError(f"{self.path}: {reference!r} is not a path ({error}).") from error
        if not found:
            raise GoldtraceError(f"{self.path}: no file matches {reference}.")
        if not all(
            path.is_relative_to(folder) or path.is_relative_to(Path.cwd()) for path in found
        ):
            raise NotCarriedError(f"{reference} is outside the file's folder and the current one")
        return found

    def load(self, value: Any) -> Any:
        if isinstance(value, dict) and list(value) == ["$ref"]:
            return self._pointed_at(str(value["$ref"]))
        if not isinstance(value, str) or not value.startswith(FILE):
            return value
        path, *others = self.files(value, (*_TEXT, ".json", *YAML))
        if others:
            raise NotCarriedError(f"{value} matches several files")
        if path not in self._loaded:
            self._loaded[path] = self._read(path)
        return self._loaded[path]

    def _read(self, path: Path) -> Any:
        if path.suffix.lower() in _TEXT:
            return read_text(path).replace("\r\n", "\n").strip()
        document = open_document(path, None, {}, self.notes)
        return [row.value for row in document.rows] if document.whole is None else document.whole

    def _pointed_at(self, pointer: str) -> Any:
        if not pointer.startswith("#/"):
            raise NotCarriedError(f"$ref {pointer} is in another file")
        value: Any = self.config
        for step in pointer.split("/")[1:]:
            if not isinstance(value, dict) or step not in value:
                raise GoldtraceError(f"{self.path}: nothing is at $ref {pointer}.")
            value = value[step]
        return value
