"""Extend replay's protections to the processes that the candidate starts."""

import functools
import inspect
import itertools
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from goldtrace_replay.worker import audit, cases, encoding, network
from goldtrace_replay.worker.messages import WorkerPlan

PLAN_VARIABLE = "GOLDTRACE_REPLAY_PLAN"
_CASE_VARIABLE = "GOLDTRACE_REPLAY_CASE"
_STARTUP_DIR = str(Path(__file__).with_name("startup"))

_ENVIRONMENT = {
    "GOLDTRACE_REPLAY": "1",
    # Libraries that would otherwise call home on import or on every run.
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "ANONYMIZED_TELEMETRY": "False",
}
_NETWORK_PROGRAMS = re.compile(
    "curl|wget|https?|nc|ncat|netcat|socat|telnet|s?ftp|ssh|scp|mail|sendmail"
    "|psql|mysql|mongosh|redis-cli|kcat|aws|az|gcloud|gsutil|gh|kubectl"
)
_SHELLS = ("sh", "bash", "dash", "zsh")
_LAUNCHERS = ("env", "exec", "nice", "nohup", "sudo", "timeout", "xargs")

_started_any = False


class Refusals:
    """A file in which children note what they refused, since they have no channel."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._read = 0

    def add(self, reason: str) -> None:
        line = json.dumps([os.environ.get(_CASE_VARIABLE), reason])
        with self._path.open("a") as file:
            file.write(f"{line}\n")

    def charge_to_cases(self) -> None:
        # Spares every case of most apps a system call. `multiprocessing` spawns unaudited.
        if not (_started_any or "multiprocessing.util" in sys.modules):
            return
        if self._path.stat().st_size == self._read:
            return
        lines = self._path.read_bytes()[self._read :].rpartition(b"\n")[0].splitlines()
        self._read += sum(len(line) + 1 for line in lines)
        for number, reason in map(json.loads, lines):
            if number and (run := cases.running.get(int(number))):
                run.charge_refusal(reason)
            else:
                cases.refuse_without_case(reason)


def prepare(plan: WorkerPlan) -> Refusals:
    """In the worker: leaves the plan where `startup/sitecustomize.py` finds it."""
    plan_file = Path(plan.scratch_dir, f"{os.getpid()}.plan")
    plan_file.write_bytes(encoding.encode(plan))
    plan_file.with_suffix(".refusals").touch()
    os.environ[PLAN_VARIABLE] = str(plan_file)
    os.environ.update(_for_child(dict(os.environ)))
    os.register_at_fork(after_in_child=report_to_worker)
    return _refusals()


def report_to_worker() -> None:
    cases.refuse_without_case = _refusals().add


@functools.cache
def _plan_file() -> str:
    return os.environ[PLAN_VARIABLE]


def _refusals() -> Refusals:
    return Refusals(Path(_plan_file()).with_suffix(".refusals"))


def _for_child(environment: dict[str, str]) -> dict[str, str]:
    inherited = environment.get("PYTHONPATH", "").split(os.pathsep)
    path = os.pathsep.join(dict.fromkeys(filter(None, [_STARTUP_DIR, *inherited])))
    return environment | _ENVIRONMENT | {PLAN_VARIABLE: _plan_file(), "PYTHONPATH": path}


def guard() -> None:
    start = subprocess.Popen.__init__
    signature = inspect.signature(start)

    @functools.wraps(start)
    def start_in_replay(*args: Any, **kwargs: Any) -> None:
        call = signature.bind(*args, **kwargs)
        given = call.arguments.get("env")
        environment = _for_child(dict(os.environ if given is None else given))
        environment["OTEL_SDK_DISABLED"] = "true"
        if run := cases.find():
            environment[_CASE_VARIABLE] = str(run.request.number)
            run.reached_out = True
        call.arguments["env"] = environment
        start(*call.args, **call.kwargs)

    subprocess.Popen.__init__ = start_in_replay  # type: ignore[method-assign]
    audit.listen(
        dict.fromkeys(["subprocess.Popen", "os.exec", "os.posix_spawn", "os.fork"], _starting)
    )
    audit.listen({"os.system": lambda script: _starting("sh", ["sh", "-c", script])})


def _starting(_program: object = None, words: Iterable[Any] = (), *_: object) -> None:
    global _started_any
    _started_any = True
    _check_command([os.fsdecode(word) for word in words])


def _check_script(script: str) -> None:
    lexer = shlex.shlex(re.sub(r"(?<!\\)\n|`", ";", script), posix=True, punctuation_chars=";&|()")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:  # an unclosed quote, which the shell will refuse too
        return
    command: list[str] = []
    for word in [*words, ";"]:
        if word and set(word) <= set(";&|()"):
            _check_command(command)
            command = []
        elif command or not re.fullmatch(r"\w+=.*|if|then|else|do|while|\$", word):
            command.append(word)


def _check_command(words: list[str]) -> None:
    programs = [word.rpartition("/")[2] for word in words]
    if not programs:
        return
    if programs[0] in _SHELLS:
        for flag, script in itertools.pairwise(words):
            if re.fullmatch(r"-\w*c", flag):
                _check_script(script)
        return
    started = programs if programs[0] in _LAUNCHERS else programs[:1]
    if program := next(filter(_NETWORK_PROGRAMS.fullmatch, started), None):
        _check_destinations(program, words)


def _check_destinations(program: str, words: list[str]) -> None:
    urls = [word for word in words if re.match(r"\w+://", word)]
    for url in urls:
        network.check_url(url)
    if not urls and not any(map(network.names_allowed_host, words)):
        network.refuse(
            f"Replay refused to start {program}, which opens connections. Name its host on its "
            "command line and in the suite's `allow_hosts`, or mark the code with @goldtrace.tool."
        )
