"""The cases that a suite names: a file, or a stored dataset."""

from dataclasses import dataclass
from pathlib import Path

from goldtrace_curation.formats import read_cases
from goldtrace_curation.formats.jsonl import decode_cases
from goldtrace_curation.formats.rows import Columns
from goldtrace_curation.hashing import dataset_hash
from goldtrace_curation.reference import REFERENCE, Reference, parse_reference
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError


@dataclass(frozen=True)
class Dataset:
    label: str  # the file as it was named, or name@version
    hash: str
    cases: list[Case]
    notes: list[str]  # what a report should say: things not carried over, erased cases


def load_dataset(reference: str, base_dir: Path, columns: Columns | None = None) -> Dataset:
    """A file needs no server and no home. It may hold no cases; that is the caller's to judge."""
    path = base_dir / reference
    if not REFERENCE.fullmatch(reference) or path.is_file():
        read = read_cases(path, columns)
        return Dataset(reference, dataset_hash(read.cases), read.cases, read.notes)
    if columns:
        raise GoldtraceError(f"Columns apply to a file, and {reference} is a stored dataset.")
    return load_stored(parse_reference(reference))


def load_stored(reference: Reference) -> Dataset:
    from goldtrace.client import connect

    with connect() as client:
        version = client.datasets.get(str(reference))
        label = f"{version.name}@{version.version}"
        exported = client.datasets.export_lines(label)
    cases = decode_cases(exported, label)
    notes = []
    if erased := version.cases - len(cases):
        notes.append(
            f"{erased} of the {version.cases} cases in {label} were erased along with "
            "their traces, and are left out."
        )
    return Dataset(label, dataset_hash(cases), cases, notes)
