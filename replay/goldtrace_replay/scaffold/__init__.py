"""The files that `goldtrace init` writes."""

import json
import os
import re
from collections import Counter
from importlib.resources import files
from pathlib import Path

import jinja2

from goldtrace_curation.formats import write_cases
from goldtrace_curation.source import load_dataset
from goldtrace_replay.candidates.settings import IMPORT_PATH
from goldtrace_replay.progress import Progress
from goldtrace_replay.scaffold.proposal import Proposal, propose
from goldtrace_replay.suite import DEFAULT_SUITE, Suite
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError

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
    if candidate is not None and not IMPORT_PATH.fullmatch(candidate):
        raise GoldtraceError(f"--candidate {candidate} must name a function, as in app:qualify.")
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
    if progress and not (proposal.label_paths or proposal.has_checks):
        progress.say(
            "These cases have no label to compare, so the suite cannot yet tell a wrong answer "
            f"from a right one. Switch on the judge `correct` in {folder / DEFAULT_SUITE}, "
            "or add rules."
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
        cases_file = _CASES
        planned[folder / _CASES] = write_cases(cases)
    if candidate is None:
        candidate = "starter_app:classify"
        planned[folder / _STARTER_APP] = (_STARTER / _STARTER_APP).read_bytes()
    if proposal.schema:
        planned[folder / "output.schema.json"] = _json(proposal.schema)
    planned[folder / DEFAULT_SUITE] = _suite(candidate, cases_file, proposal, _usual_model(cases))
    planned[folder / "goldtrace.schema.json"] = _json(Suite.model_json_schema())
    root = _repository_root(folder)
    inside = Path(os.path.relpath(folder, root)).as_posix()
    planned[root / _WORKFLOW] = _render("workflow.yml.jinja", folder=inside)
    return planned


def _suite(candidate: str, dataset: str, proposal: Proposal, model: str) -> bytes:
    return _render(
        "suite.yaml.jinja", candidate=candidate, dataset=dataset, proposal=proposal, model=model
    )


def _usual_model(cases: list[Case]) -> str:
    """Name the chat model that the recordings use most, since any that we chose would retire."""
    calls = (call for case in cases if case.recorded for call in case.recorded.llm_calls)
    used = Counter(call.model or "" for call in calls if call.output)
    plain = (model for model, _ in used.most_common() if re.fullmatch(r"\w[\w./:@-]*", model))
    return next(plain, "YOUR_MODEL")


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
    source = (_STARTER / template).read_text(encoding="utf-8")
    return environment.from_string(source).render(values).encode()


def _json(value: object) -> bytes:
    return json.dumps(value, indent=2).encode() + b"\n"
