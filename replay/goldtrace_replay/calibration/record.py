"""The calibration file beside a suite, and what reports say from it."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

from pydantic import Field

from goldtrace_replay.calibration.agreement import Agreement, shown
from goldtrace_replay.files import read_versioned, write_json
from goldtrace_replay.suite import Suite
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.model import Model
from goldtrace_schemas.run import RuleResult
from goldtrace_schemas.score import EvaluatorInfo
from goldtrace_schemas.wording import counted

CALIBRATION_FILE = "goldtrace.calibration.json"


class Calibration(Model):
    evaluator: str
    measured_on: date
    counts: Agreement


class CalibrationFile(Model):
    format: int = 1
    # By the judge's version, so that a renamed judge keeps its figure and an edited one loses it.
    judges: dict[str, Calibration] = Field(default_factory=dict)


def read_calibrations(suite: Suite) -> CalibrationFile:
    path = suite.base_dir / CALIBRATION_FILE
    if not path.exists():
        return CalibrationFile()
    remedy = "Delete it, and run `goldtrace judge calibrate`."
    return read_versioned(path, CalibrationFile, "calibration file", remedy)


def add_calibrations(suite: Suite, measured: Mapping[str, Calibration]) -> Path:
    path = suite.base_dir / CALIBRATION_FILE
    judges = dict(sorted({**read_calibrations(suite).judges, **measured}.items()))
    write_json(path, CalibrationFile(judges=judges).model_dump(mode="json"), indent=1)
    return path


def calibration_notes(suite: Suite, evaluators: Mapping[str, EvaluatorInfo]) -> dict[str, str]:
    """A sentence for each judge. It never raises, since the run is paid for by now."""
    names = [name for name in suite.deciding_judges if name in evaluators]
    try:
        known = read_calibrations(suite).judges if names else {}
    except GoldtraceError as error:
        return dict.fromkeys(names, f"The judge counts as uncalibrated. {error}")
    return {name: _note(name, evaluators[name].version, known) for name in names}


def note_calibrations(
    rules: Sequence[RuleResult], suite: Suite, evaluators: Mapping[str, EvaluatorInfo]
) -> None:
    notes = calibration_notes(suite, evaluators)
    for rule in rules:
        if rule.kind == "rate":
            rule.calibration = notes.get(rule.name)


def _note(name: str, version: str, known: Mapping[str, Calibration]) -> str:
    if version not in known:
        is_outdated = any(each.evaluator == name for each in known.values())
        why = ", as it has changed since it was measured" if is_outdated else ""
        return f"The judge is uncalibrated{why}: run `goldtrace judge calibrate`."
    counts = known[version].counts
    figures = ", ".join(
        f"{figure.replace('_', ' ')} {shown(figure, value)}"
        for figure, value in counts.figures().items()
    )
    labels = counted(counts.total, "label")
    return f"The judge against {labels} from people, on {known[version].measured_on}: {figures}."
