"""What every evaluator is made of."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar, get_args

from goldtrace_evaluators.judging.judges import Judges
from goldtrace_evaluators.paths import compile_path
from goldtrace_evaluators.redacted import NO_KEY, as_stored
from goldtrace_evaluators.settings import Negatable, OnValue, Settings
from goldtrace_evaluators.values import MISSING, parsed, shorten, structured
from goldtrace_schemas.case import Case
from goldtrace_schemas.score import Layer, Score, ScoreStatus
from goldtrace_schemas.trace import Trace

_LONGEST_REASON = 1_000
# A case that stands for one model call of a trace has this in its metadata: "inner" or "last".
STEP = "goldtrace.step"
TIE = 0.5

S = TypeVar("S", bound=Settings)
N = TypeVar("N", bound=Negatable)
V = TypeVar("V", bound=OnValue)


def scored(status: ScoreStatus, reason: str | None = None) -> Score:
    return Score(status=status, reason=reason and shorten(reason, _LONGEST_REASON))


def measured(value: float, threshold: float | None, reason: str | None = None) -> Score:
    """Score with a number, which a threshold turns into a pass or a failure."""
    if threshold is None:
        return scored("pass", reason).model_copy(update={"value": value})
    fact = f"scored {value:g}, threshold {threshold:g}" + (f": {reason}" if reason else "")
    return scored("pass" if value >= threshold else "fail", fact)


def is_step(case: Case) -> bool:
    return STEP in case.metadata


class UndecidedError(Exception):
    """The check applies, but cannot be made. The message is the score's reason."""


class NoValueError(Exception):
    """There is nothing of the right kind to check, which fails with or without `not`."""


@dataclass(frozen=True)
class Context:
    base_dir: Path
    judges: Judges
    build: "Callable[[Any, Context], Check[Any]]"  # for checks that hold other checks
    from_case: bool = False  # the settings come from a data file, and are not trusted


class Subject:
    """One run of one case, with its output parsed at most once."""

    def __init__(self, case: Case, trace: Trace) -> None:
        self.case = case
        self.trace = trace
        self._parsed_output = MISSING

    @property
    def parsed_output(self) -> Any:
        if self._parsed_output is MISSING:
            self._parsed_output = parsed(self.trace.output)
        return self._parsed_output

    def read(self, of: str, path: str | None) -> Any:
        if of == "trace":
            whole = self.trace.model_dump(mode="json", exclude={"spans"})
        elif of == "input":
            whole = structured(self.case.input) if path else self.case.input
        else:
            whole = self.parsed_output if path else self.trace.output
        value = compile_path(path)(whole) if path else whole
        if of == "trace" and (value is None or value is MISSING):
            raise UndecidedError(f"the trace's {path} is unknown")
        if value is MISSING:
            if isinstance(whole, str):
                raise NoValueError(f"the {of} is text, not a JSON object, so it has no {path}")
            raise NoValueError(f"the {of} has no {path}")
        return value


class Check(ABC, Generic[S]):
    """Built once, then called from many threads. Bad settings raise GoldtraceError."""

    layer: Layer = "rules"
    needs_expected = False  # It reads what a case expects, so it cannot score live traffic.
    may_read_expected = False  # It can read the expected answer, though it does not need one.
    compares_answers = False  # It should read the expected answer of every case that has one.
    reads_output = True  # False if it can score a run whose output is malformed or absent.
    idle = False  # It expects nothing of the cases that it studied.
    case_field: str | None = None  # A field of a case that goes unread without this check.
    asks_model = False  # A model makes every one of its decisions.
    numeric = False  # It is known to give a number, so the gate decides on its mean.
    instant = False  # It never waits or runs long, so it needs no thread of its own.
    scores_inner_steps = False  # It also applies to the model calls before a trace's last.
    in_cases = False  # A data file may ask for it: its settings name no code, file or endpoint.

    def __init__(self, settings: S, context: Context) -> None:
        self.settings = settings

    def identity(self) -> dict[str, Any]:
        """All that could change a score. Defaults are left out, so a new option changes nothing."""
        return self.settings.model_dump(mode="json", exclude_defaults=True)

    def study(self, cases: Sequence[Case], writers: Collection[str]) -> None:
        """See the whole dataset before scoring starts. `writers` names tools known to write."""
        return

    def learn(self, baseline: Iterable[tuple[str, Score]]) -> bool:
        """See this check's scores of the baseline, each with its case's id, while nothing scores.

        Return whether the scores that were made so far must be made again.
        """
        return False

    def unchecked(self, cases: Sequence[Case]) -> Iterable[str]:
        """Say what it should check in these cases, and cannot. Each sentence prevents a PASS."""
        return ()

    def skip_reason(self, case: Case) -> str | None:
        """Decided from the case alone, so that every run of a case is counted alike."""
        return None

    def judge_calls(self, case: Case) -> int:
        return 0

    @abstractmethod
    def score(self, subject: Subject) -> Score: ...


class PairCheck(Check[S]):
    """A check that needs both versions' outputs, so it decides only after both have run."""

    numeric = True

    def score(self, subject: Subject) -> Score:
        return scored("skipped", "it was not compared with the baseline's output")

    @abstractmethod
    def prefer(self, candidate: Subject, baseline: Subject) -> Score:
        """Give 1 if the candidate's output is the better, 0 if the worse, and `TIE` for neither."""


def why_skipped(check: Check[Any], case: Case) -> str | None:
    if case.metadata.get(STEP) == "inner" and not check.scores_inner_steps:
        return "it is not the trace's last step"
    return check.skip_reason(case)


def apply_check(check: Check[Any], subject: Subject, failure: str | None = None) -> Score:
    """Never raises. `failure` is a reason, already known, to fail the check if it applies."""
    try:
        if reason := why_skipped(check, subject.case):
            return scored("skipped", reason)
        if failure and check.reads_output:
            return scored("fail", failure)
        score = check.score(subject)
        if score.status == "fail" and check.needs_expected and not check.case_field:
            score = _redacted_too(check, subject, score)
        if failure and score.status != "fail":
            if check.idle:
                return scored("skipped", failure)
            reason = shorten(failure, _LONGEST_REASON)
            return score.model_copy(update={"status": "fail", "reason": reason, "value": None})
        return score
    except Exception as error:
        return undecided(error)


def undecided(error: Exception) -> Score:
    if isinstance(error, UndecidedError):
        return scored("unscored", str(error))
    return scored("unscored", f"the check raised {type(error).__name__}: {error}")


def _redacted_too(check: Check[Any], subject: Subject, failed: Score) -> Score:
    """What was approved may hold a stand-in where the new output has the real value."""
    stored = as_stored(subject.case, subject.trace)
    if stored is None:
        return failed
    case, trace, has_key = stored
    score = check.score(Subject(case, trace))
    if failed.cost_usd is not None:
        score = score.model_copy(update={"cost_usd": failed.cost_usd + (score.cost_usd or 0)})
    if score.status == "pass" and not has_key:
        return score.model_copy(update={"status": "unscored", "reason": NO_KEY})
    return score


def cheapest_first(check: Check[Any]) -> int:
    return get_args(Layer).index(check.layer)


class Finding(NamedTuple):
    holds: bool
    fact: str  # what was seen, worded so that it explains a failure with or without `not`


class Rule(Check[N]):
    """A check that holds or does not, and so can be negated or serve as a condition."""

    @abstractmethod
    def find(self, subject: Subject) -> Finding: ...

    def score(self, subject: Subject) -> Score:
        try:
            holds, fact = self.find(subject)
        except NoValueError as absent:
            return scored("fail", str(absent))
        return scored("pass") if holds != self.settings.negated else scored("fail", fact)


class ValueRule(Rule[V]):
    """A rule about the value that `of` and `path` pick."""

    def __init__(self, settings: V, context: Context) -> None:
        super().__init__(settings, context)
        self.label = settings.path or f"the {settings.of}"

    @abstractmethod
    def test(self, value: Any) -> Finding: ...

    def find(self, subject: Subject) -> Finding:
        return self.test(subject.read(self.settings.of, self.settings.path))
