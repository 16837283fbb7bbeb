"""Each case's outputs in several runs, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass

from goldtrace_replay.reports.comparison import Comparison, comparisons, output_text
from goldtrace_schemas.run import Run


@dataclass(frozen=True)
class Column:
    name: str
    shown: Comparison  # It holds the worst of the case's attempts.

    @property
    def status(self) -> str:
        return self.shown.result.status if self.shown.attempts else "not run"

    @property
    def tally(self) -> str:
        failed, made = self.shown.failed_attempts, self.shown.attempts
        return f"{failed} of {made} failed" if failed and made > 1 else ""

    @property
    def text(self) -> str:
        return output_text(self.shown.candidate)


@dataclass(frozen=True)
class CaseOutputs:
    id: str
    columns: list[Column]

    @property
    def about(self) -> Comparison:
        return self.columns[0].shown

    @property
    def baseline(self) -> str | None:
        attempt = next(filter(None, (each.shown.baseline for each in self.columns)), None)
        return output_text(attempt) if attempt else None

    @property
    def is_disputed(self) -> bool:
        return len({each.status for each in self.columns} - {"not run"}) > 1

    @property
    def is_failing(self) -> bool:
        return any(each.status not in ("pass", "not run") for each in self.columns)


def outputs_of(named: Sequence[tuple[str, Run]]) -> list[CaseOutputs]:
    """List first the cases on which the candidates disagree, then those that all fail."""
    columns: dict[str, list[Column]] = {}
    for name, run in named:
        for shown in comparisons(run):
            columns.setdefault(shown.result.id, []).append(Column(name, shown))
    cases = [CaseOutputs(case_id, each) for case_id, each in columns.items()]
    return sorted(cases, key=lambda case: (not case.is_disputed, not case.is_failing))
