"""What a run has spent, and whether it may go on."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from goldtrace_replay.gate.cost import is_unpriced
from goldtrace_replay.gate.statistics import EPSILON
from goldtrace_replay.suite import Suite
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.trace import Recording, Usage


@dataclass
class Budget:
    limit: float | None
    workflow_usd: float = 0
    judge_usd: float = 0
    runs: int = 0
    unpriced: bool = False
    exhausted: bool = False
    others_usd: float = 0  # what other runs under the same limit have spent
    _before_runs: float = 0  # what judging a recorded baseline cost

    @property
    def own_usd(self) -> float:
        return self.workflow_usd + self.judge_usd

    @property
    def spent(self) -> float:
        return self.own_usd + self.others_usd

    def charge_run(self, recording: Recording) -> None:
        if not self.runs:
            self._before_runs = self.own_usd
        self.runs += 1
        if recording.cost_usd is None:
            self.workflow_usd += sum(call.cost_usd or 0 for call in recording.llm_calls)
            self.unpriced |= is_unpriced(recording) or recording.error is None
        else:
            self.workflow_usd += recording.cost_usd

    def charge_scores(self, attempt: Attempt) -> None:
        self.judge_usd += sum(score.cost_usd or 0 for score in attempt.scores.values())

    @property
    def has_money(self) -> bool:
        return self.limit is None or self.spent < self.limit

    def allows_run(self, in_flight: int) -> bool:
        """Work in flight is reckoned at the mean so far; the first run goes alone to give one."""
        if self.limit is None:
            return True
        if not self.runs:
            return in_flight == 0 and self.has_money
        mean = (self.own_usd - self._before_runs) / self.runs
        return self.spent + mean * (in_flight + 1) <= self.limit + EPSILON


def unpriced_judges(suite: Suite, in_use: Collection[str]) -> list[str]:
    """The models of those evaluators whose calls no budget can count."""
    from goldtrace_traces.pricing import cost_usd  # only a run with a cost limit asks

    models = {model for name, model in suite.judges.items() if name in in_use}
    return sorted(model for model in models if cost_usd(model, Usage(input_tokens=1)) is None)


def unpriced_judge_notes(suite: Suite, in_use: Collection[str]) -> Iterator[str]:
    for model in unpriced_judges(suite, in_use) if suite.max_cost is not None else ():
        yield f"The price is unknown for the judge's model {model}, which max_cost could not count."
