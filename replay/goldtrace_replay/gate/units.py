"""The units of the statistics: cases whose results move together count as one."""

from collections.abc import Iterable

from goldtrace_replay.gate.evidence import CaseAttempts
from goldtrace_schemas.case import Case


def unit_of(case: Case) -> str:
    """Name the case's unit. The turns of one conversation share theirs."""
    return case.conversation or case.id


def count_units(cases: Iterable[Case]) -> int:
    return len(set(map(unit_of, cases)))


def by_unit(cases: Iterable[CaseAttempts]) -> list[list[CaseAttempts]]:
    units: dict[str, list[CaseAttempts]] = {}
    for attempts in cases:
        units.setdefault(unit_of(attempts.case), []).append(attempts)
    return list(units.values())
