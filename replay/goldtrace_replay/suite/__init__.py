"""The suite: what to run, on which cases, and what it must achieve. See docs/suite.md.

`load_suite` reads the YAML through `suite_file`, applies a command's options, and returns a checked
`Suite`. Most keys are defined beside the part that uses them, in its `settings` module.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    FiniteFloat,
    PrivateAttr,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from goldtrace_evaluators.checks.actions import ActionsSettings
from goldtrace_evaluators.judging.endpoint import Endpoint
from goldtrace_evaluators.registry import EvaluatorSettings
from goldtrace_replay.candidates.settings import CandidateSpec, ExecutionSettings, is_git
from goldtrace_replay.gate.evidence import COMPLETED
from goldtrace_replay.gate.settings import MEASURES, GateSettings
from goldtrace_replay.suite.suite_file import describe_mistakes, read_suite_file
from goldtrace_schemas.errors import GoldtraceError, refuse_newer
from goldtrace_schemas.model import Model

SUITE_FORMAT = 1
DEFAULT_SUITE = "goldtrace.yaml"
FROZEN_SUFFIX = ".json"

# What a suite holds in place of the two keys that only a replay requires.
_ABSENT = {"dataset": "(none)", "candidate": "(none):none"}


def _is_frozen(baseline: Any) -> bool:
    return isinstance(baseline, str) and not is_git(baseline) and baseline.endswith(FROZEN_SUFFIX)


def _is_stored(baseline: Any) -> bool:
    return baseline in ("recorded", "none") or _is_frozen(baseline)


def _stored_or_live(baseline: Any, as_candidate: ValidatorFunctionWrapHandler) -> Any:
    if _is_stored(baseline):
        return baseline
    if not isinstance(baseline, Mapping | Model) and ":" not in str(baseline):
        raise ValueError("must be recorded, none, a frozen .json file, module:function or git:REF")
    return as_candidate(baseline)


BaselineSpec = Annotated[CandidateSpec, WrapValidator(_stored_or_live)]


class Suite(GateSettings, ExecutionSettings):
    """A Goldtrace suite. Paths and imports are relative to its file."""

    format: int = Field(
        1, ge=1, le=SUITE_FORMAT, strict=True, description="The version of the suite's format."
    )
    dataset: str = Field(min_length=1, description="A file of cases, or a stored name[@version].")
    columns: dict[str, str] = Field(
        default_factory=dict, description="Case field: the file's column that holds it."
    )
    candidate: CandidateSpec = Field(description="The version under test.")
    baseline: BaselineSpec = Field(
        "recorded", description="recorded, none, a frozen .json file, or a version to run."
    )
    evaluators: dict[str, EvaluatorSettings] = Field(
        default_factory=dict, description="The checks on each output, by a name of your choice."
    )
    max_cost: FiniteFloat | None = Field(
        None, gt=0, description="US dollars after which the run stops, undecided."
    )
    sign_off: str | None = Field(
        None,
        min_length=1,
        description="Require sign-off on critical cases: `server`, or an exported file.",
    )

    _base_dir: Path = PrivateAttr(default_factory=Path.cwd)
    _written_candidate: CandidateSpec | None = None

    @model_validator(mode="after")
    def _keep_reserved_names_free(self) -> Self:
        for name in (*MEASURES, COMPLETED):
            if name in self.evaluators:
                raise ValueError(f"evaluators.{name}: the gate uses this name itself; rename it")
        return self

    @property
    def base_dir(self) -> Path:
        return self._base_dir

    @property
    def has_dataset(self) -> bool:
        return self.dataset != _ABSENT["dataset"]

    @property
    def has_candidate(self) -> bool:
        return self.candidate != _ABSENT["candidate"]

    @property
    def entry_point(self) -> CandidateSpec:
        """What a git:REF version runs from its checkout."""
        return (self._written_candidate if is_git(self.candidate) else None) or self.candidate

    @property
    def judges(self) -> dict[str, str]:
        """The evaluators that ask a model, each with that model."""
        return {
            name: settings.model
            for name, settings in self.evaluators.items()
            if isinstance(settings, Endpoint) and settings.model
        }

    @property
    def deciding_judges(self) -> list[str]:
        """The judges that pass or fail an output, as the people who label one do."""
        return [
            name for name in self.judges if getattr(self.evaluators[name], "passes_or_fails", True)
        ]

    def argument_rules(self) -> dict[str, dict[str, Any]]:
        rules: dict[str, dict[str, Any]] = {}
        for settings in self.evaluators.values():
            if isinstance(settings, ActionsSettings):
                for tool, own in settings.argument_rules().items():
                    rules.setdefault(tool, {}).update(own)
        return rules

    @property
    def frozen_file(self) -> str | None:
        return str(self.baseline) if _is_frozen(self.baseline) else None

    @property
    def live_baseline(self) -> CandidateSpec | None:
        return None if _is_stored(self.baseline) else self.baseline


def load_suite(path: Path, overrides: Mapping[str, Any] | None = None) -> Suite:
    """`overrides` replace the file's keys; those that are None are left alone."""
    return _load(path, {}, overrides or {})


def load_live_suite(path: Path, overrides: Mapping[str, Any] | None = None) -> Suite:
    """Like `load_suite`, but the file may leave out `dataset` and `candidate`."""
    return _load(path, _ABSENT, overrides or {})


def _load(path: Path, defaults: Mapping[str, Any], overrides: Mapping[str, Any]) -> Suite:
    base_dir = path.absolute().parent
    given = {key: value for key, value in overrides.items() if value is not None}
    for key in given.keys() & {"dataset", "baseline"}:
        # A shell completes paths from the working directory.
        if isinstance(given[key], str | Path) and Path(given[key]).is_file():
            given[key] = os.path.relpath(given[key], base_dir)
    # A key whose entries are all commented out is as good as absent.
    keys = {key: value for key, value in read_suite_file(path).items() if value is not None}
    # First, since a newer suite may have keys that are unknown here.
    refuse_newer(f"The suite {path}", keys.get("format"), SUITE_FORMAT)
    try:
        suite = Suite.model_validate({**defaults, **keys, **given})
    except ValidationError as error:
        mistakes = describe_mistakes(error, Suite.model_json_schema())
        raise GoldtraceError(f"{path}: {mistakes}") from error
    suite._base_dir = base_dir
    if is_git(suite.candidate) and "candidate" in given and "candidate" in keys:
        suite._written_candidate = _load(path, defaults, {**overrides, "candidate": None}).candidate
    return suite
