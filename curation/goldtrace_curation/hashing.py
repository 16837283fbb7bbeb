"""What makes two cases, or two datasets, the same."""

from collections.abc import Iterable
from typing import Any

from goldtrace_schemas.canonical import content_hash
from goldtrace_schemas.case import Case


def case_fields(case: Case) -> dict[str, Any]:
    """Defaults are left out, so that a field added in a later release changes no hash."""
    return case.model_dump(exclude_defaults=True)


def case_hash(case: Case) -> str:
    return content_hash(case_fields(case))


def combine_hashes(case_hashes: Iterable[str]) -> str:
    return content_hash(sorted(case_hashes))


def dataset_hash(cases: Iterable[Case]) -> str:
    """The same for a version and its export, whatever the order of cases and keys."""
    return combine_hashes(map(case_hash, cases))
