"""The files that `goldtrace init` writes.

`fields` studies a dataset's answers, and `proposal` chooses evaluators for them. This module fills
the templates with that, and writes all the files or none.
"""

import json
import math
import os
from importlib.resources import files
from pathlib import Path

import jinja2
import yaml
from pydantic import ValidationError

from goldtrace_curation.formats import write_cases
from goldtrace_curation.source import load_dataset
from goldtrace_replay.candidates.settings import IMPORT_PATH, HttpCandidate
from goldtrace_replay.placement import DEFAULT_FROZEN_FILE, placed
from goldtrace_replay.progress import Progress
from goldtrace_replay.scaffold.proposal import SCHEMA_FILE, Proposal, propose
from goldtrace_replay.scaffold.requirement import UNKNOWN, own_requirement
from goldtrace_replay.suite import DEFAULT_SUITE, Suite
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError, describe_invalid

_STARTER = files("goldtrace_replay.scaffold") / "starter"
_STARTER_APP = "starter_app.py"
_CASES = "golden/cases.jsonl"
_WORKFLOW = ".github/workflows/goldtrace.yml"


def write_project(
    folder: Path, candidate: str | None, dataset: str | None, progress: Progress | None = None
) -> list[Path]:
    """Writes all of the files or none, and never over one of the user's."""
    if dataset and not candidate:
        raise GoldtraceError("--dataset needs --candidate: the function to run on those cases.")
    if candidate is not None:
        _written_candidate(candidate)
    cases = load_dataset(dataset or str(_STARTER / "cases.jsonl"), Path.cwd()).cases
    proposal = propose(cases)
    planned = _plan(folder, candidate, dataset, cases, proposal)
    if taken := [str(path) for path in planned if path.exists()]:
        raise GoldtraceError(
            f"Nothing was written, because these exist: {', '.join(taken)}. "
            "Move them away, or give another folder."
        )
    try:
        for path, content in planned.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise GoldtraceError(f"Cannot write {error.filename}: {error.strerror}.") from error
    if progress:
        if own_requirement() == UNKNOWN:
            progress.say(
                f"Goldtrace was installed from this machine, so set GOLDTRACE in {_WORKFLOW} "
                "to a git address that the job can reach."
            )
        for field, reason in proposal.unchecked.items():
            progress.say(f"Nothing checks {field}: {reason}.")
        if proposal.judge and any("model" in each for each in proposal.evaluators.values()):
            progress.say(
                f"A judge is switched on, so each run also calls {proposal.judge['model']}."
            )
    return list(planned)


def _plan(
    folder: Path, candidate: str | None, dataset: str | None, cases: list[Case], proposal: Proposal
) -> dict[Path, bytes]:
    planned = {}
    if dataset and Path(dataset).is_file():
        cases_file = Path(os.path.relpath(dataset, folder)).as_posix()
    else:
        # A stored dataset is exported, so that a CI job needs no server.
        cases_file = placed(folder, _CASES)
        planned[folder / cases_file] = write_cases(cases)
    if candidate is None:
        app = placed(folder, _STARTER_APP)
        candidate = f"{app if '/' in app else Path(app).stem}:classify"
        planned[folder / app] = (_STARTER / _STARTER_APP).read_bytes()
    if proposal.schema:
        planned[folder / SCHEMA_FILE] = _json(proposal.schema)
    planned[folder / DEFAULT_SUITE] = _render(
        "suite.yaml.jinja",
        candidate=_written_candidate(candidate),
        dataset=cases_file,
        baseline=placed(folder, DEFAULT_FROZEN_FILE),
        proposal=proposal,
    )
    planned[folder / "goldtrace.schema.json"] = _json(Suite.model_json_schema())
    root = _repository_root(folder)
    inside = Path(os.path.relpath(folder, root)).as_posix()
    planned[root / _WORKFLOW] = _render(
        "workflow.yml.jinja", folder=inside, goldtrace=own_requirement()
    )
    return planned


def _written_candidate(candidate: str) -> str | dict[str, str]:
    if "://" in candidate:
        try:
            return {"url": HttpCandidate(url=candidate).url}
        except ValidationError as error:
            raise GoldtraceError(f"--candidate: {describe_invalid(error)}.") from error
    if not IMPORT_PATH.fullmatch(candidate):
        raise GoldtraceError(
            f"--candidate {candidate} must name a function or an endpoint, "
            "as in app:qualify or http://127.0.0.1:8787/qualify."
        )
    return candidate


def _flow(settings: object) -> str:
    """Spell settings as YAML on one line, which also keeps them inside a comment."""
    text = yaml.safe_dump(settings, default_flow_style=True, sort_keys=False, width=math.inf)
    return text.strip() if text.count("\n") == 1 else json.dumps(settings)


def _repository_root(folder: Path) -> Path:
    ancestors = (folder.absolute(), *folder.absolute().parents)
    root = next((each for each in ancestors if (each / ".git").exists()), folder)
    return Path(os.path.relpath(root))


def _render(template: str, **values: object) -> bytes:
    # GitHub's own expressions use {{ }}.
    environment = jinja2.Environment(
        variable_start_string="<<",
        variable_end_string=">>",
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["flow"] = _flow
    source = (_STARTER / template).read_text(encoding="utf-8")
    return environment.from_string(source).render(values).encode()


def _json(value: object) -> bytes:
    return json.dumps(value, indent=2).encode() + b"\n"
