"""A run's file as a head and parts, of which only one is in memory at a time."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from goldtrace_replay.files import explained, validate_versioned
from goldtrace_replay.runs.json_outline import ListOnDisk, outline
from goldtrace_replay.runs.run_store import BULK, REMEDY
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.case import Case
from goldtrace_schemas.model import Model
from goldtrace_schemas.run import Run
from goldtrace_schemas.run_parts import split_lazily
from goldtrace_schemas.sharing import SHARED_KEY, SharedReader


@contextmanager
def read_in_parts(path: Path) -> Iterator[tuple[Run, Iterator[dict[str, Any]]]]:
    """Give what `head_of` and `split` would give for the whole run. A damaged part raises late."""
    with ExitStack() as stack:
        with explained(path, "run", REMEDY):
            file = stack.enter_context(path.open("rb"))
            names = (*BULK, SHARED_KEY)
            fields, lists = outline(file, names)
            head = validate_versioned(fields, path, Run, "run", REMEDY)
        yield head, _parts(path, head.id, *(lists.get(name, ListOnDisk(file)) for name in names))


class _Ids(Model, extra="ignore"):
    id: str = ""
    case_id: str = ""


def _parts(
    path: Path, run_id: str, cases: ListOnDisk, attempts: ListOnDisk, shared: ListOnDisk
) -> Iterator[dict[str, Any]]:
    reader = SharedReader(Run, shared.sizes, shared.item)
    with explained(path, "run", REMEDY):
        yield from split_lazily(
            run_id,
            [each.id for each in _ids(cases)],
            lambda at: reader.read(Case.model_validate, cases.item(at)),
            [each.case_id for each in _ids(attempts)],
            lambda at: reader.read(Attempt.model_validate, attempts.item(at)),
        )


def _ids(items: ListOnDisk) -> Iterator[_Ids]:
    return (_Ids.model_validate(items.item(at)) for at in range(len(items)))
