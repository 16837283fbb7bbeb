"""What differs between two versions."""

from typing import NamedTuple

from goldtrace_curation.manifest import Entry, Manifest
from goldtrace_schemas.api.datasets import ChangeKind
from goldtrace_schemas.canonical import canonical_json
from goldtrace_schemas.case import Case


class Difference(NamedTuple):
    id: str
    kind: ChangeKind
    before: Entry | None
    after: Entry | None


def differences(before: Manifest, after: Manifest) -> list[Difference]:
    old = {entry.id: entry for entry in before.entries}
    found = []
    for entry in after.entries:
        was = old.pop(entry.id, None)
        if was is None:
            found.append(Difference(entry.id, "added", None, entry))
        elif was.hash != entry.hash:
            found.append(Difference(entry.id, "changed", was, entry))
    return found + [Difference(entry.id, "removed", entry, None) for entry in old.values()]


def changed_fields(before: Case, after: Case) -> list[str]:
    old, new = before.model_dump(), after.model_dump()
    # As JSON, since Python holds 1 and True to be equal.
    return [field for field in old if canonical_json(old[field]) != canonical_json(new[field])]
