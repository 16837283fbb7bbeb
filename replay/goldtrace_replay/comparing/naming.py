"""The candidates that a command line names, each as the suite that runs it."""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from goldtrace_replay.candidates.settings import HttpCandidate, PromptCandidate, is_git
from goldtrace_replay.suite import Suite, load_live_suite, load_suite
from goldtrace_schemas.errors import GoldtraceError

# A candidate may start with variables, as a shell command does.
_VARIABLE = re.compile(r"\s*([A-Za-z_]\w*)=(\S*)\s*")


def load_candidates(
    path: Path,
    overrides: Mapping[str, Any],
    candidates: Sequence[str] = (),
    models: Sequence[str] = (),
    prompts: Sequence[str] = (),
) -> tuple[Suite, dict[str, Suite]]:
    """Give the suite that a live baseline runs under, and each candidate's by its name as typed.

    Every prompt is tried on every model. A name that was typed twice runs once.
    """
    written = load_live_suite(path, overrides)
    changes = {text: _keys(text, written) for text in candidates}
    if models or prompts:
        grid = _grid(written, models, prompts)
        changes |= {name: {"candidate": spec} for name, spec in grid.items()}
    suites = {}
    for name, keys in changes.items():
        try:
            suites[name] = load_suite(path, {**overrides, **keys})
        except GoldtraceError as error:
            raise GoldtraceError(f"The candidate {name!r} cannot run. {error}") from error
        if "env" in keys and isinstance(suites[name].entry_point, HttpCandidate | PromptCandidate):
            raise GoldtraceError(f"The candidate {name!r} sets variables, but runs no Python code.")
    # `baseline: git:REF` runs the suite's own candidate, so that it is the same for all.
    is_runnable = written.has_candidate and not is_git(written.candidate)
    first = next(iter(suites.values())).model_copy(update={"env": written.env})
    return written if is_runnable else first, suites


def _keys(text: str, written: Suite) -> dict[str, Any]:
    """Give the keys of the suite that a candidate replaces. Variables alone keep the suite's."""
    variables = {}
    while found := _VARIABLE.match(text):
        variables[found[1]], text = found[2], text[found.end() :]
    if not variables:
        return {"candidate": _spec(text.strip(), written)}
    keys = {"env": written.env | variables}
    return keys | {"candidate": _spec(text.strip(), written)} if text else keys


def _spec(text: str, written: Suite) -> Any:
    try:
        if text.startswith("{"):
            return yaml.safe_load(text)
        return (
            _endpoint(text, written) if text.lower().startswith(("http://", "https://")) else text
        )
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise GoldtraceError(
            f"Cannot read the candidate {text}. Write module:function, git:REF, a URL, or a "
            "mapping as in the suite, such as '{prompt: new.txt, model: NAME}'."
        ) from error


def _endpoint(url: str, written: Suite) -> dict[str, Any]:
    """The suite's headers hold secrets, so only another path on the same server gets them."""
    own = written.candidate
    if isinstance(own, HttpCandidate) and urlsplit(own.url)[:2] == urlsplit(url)[:2]:
        return own.model_dump(exclude_unset=True) | {"url": url}
    return {"url": url}


def _grid(written: Suite, models: Sequence[str], prompts: Sequence[str]) -> dict[str, Any]:
    own = written.candidate
    shared = own.model_dump(exclude_unset=True) if isinstance(own, PromptCandidate) else {}
    grid = {}
    if not all(each.strip() for each in (*models, *prompts)):
        raise GoldtraceError("--model and --prompt each need a name, and one is empty.")
    for prompt, model in product(prompts or [""], models or [""]):
        spec = dict(shared)
        if prompt:
            # A shell completes paths from the working directory.
            is_here = Path(prompt).is_file()
            spec["prompt"] = os.path.relpath(prompt, written.base_dir) if is_here else prompt
        if model:
            spec["model"] = model
        grid[" on ".join(filter(None, (prompt, model)))] = spec
    return grid
