"""The demo's steps, and what it says at each."""

import json
import shlex
import time
from contextlib import suppress

import httpx2

from goldtrace.client import Client
from goldtrace_cli.demo.workspace import Workspace
from goldtrace_cli.output import say
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.trace import Trace
from goldtrace_schemas.wording import one_line

_REVIEWER = ("--reviewer", "demo-script")
_CANDIDATES = {
    "v2": "a shorter prompt that also spots sales pitches",
    "v3": "the same prompt without its examples",
}
# A real model takes time and money, and a small one on a CPU queues its requests.
_REAL_MODEL_OPTIONS = ("--repeats", "1", "--timeout", "600")
_PROJECTION_SECONDS = 60
_LEFT_TO_REVIEW = 4


def run_tour(workspace: Workspace, *, keep_serving: bool) -> None:
    _introduce(workspace)
    with workspace.server() as server:
        with httpx2.Client(base_url=workspace.url, timeout=60, trust_env=False) as http:
            _review(workspace, _capture(workspace, Client(http)))
        _promote(workspace)
        crm_before = workspace.lines("crm.jsonl")
        verdicts = {
            version: _gate(workspace, step, version) for step, version in enumerate(_CANDIDATES, 4)
        }
        _conclude(workspace, verdicts, crm_before)
        if keep_serving:
            say(f"\nThe web app is open at {workspace.url}. Ctrl-C stops it.", "bold")
            with suppress(KeyboardInterrupt):
                server.wait()


def _introduce(workspace: Workspace) -> None:
    say(f"An app that qualifies website leads is now in {workspace.folder}/.")
    if workspace.model:
        say(f"It calls {workspace.model}.")
    else:
        say(
            "No model is configured, so it calls a local STAND-IN that follows its prompt by "
            "keyword. It has no price, so cost is compared in tokens. --base-url and --model use a "
            "real one."
        )


def _capture(workspace: Workspace, client: Client) -> list[Trace]:
    _heading("1. Trace production", "goldtrace serve", "python traffic.py")
    workspace.python("traffic.py")
    expected = len(workspace.lines("leads.jsonl"))
    deadline = time.monotonic() + _PROJECTION_SECONDS
    while (status := client.operations.status()).lag or status.traces < expected:
        if time.monotonic() > deadline:
            raise GoldtraceError(f"Only {status.traces} of {expected} traces arrived.")
        time.sleep(0.1)
    say(
        f"The server logged {status.spans} spans in {status.traces} traces, "
        f"and the app wrote {len(workspace.lines('crm.jsonl'))} rows to its CRM."
    )
    return [client.traces.get(each.trace_id) for each in client.traces.list(expected)]


def _review(workspace: Workspace, traces: list[Trace]) -> None:
    _heading(
        "2. Review", "goldtrace review approve ID…", "goldtrace review correct ID --expected …"
    )
    leads = map(json.loads, workspace.lines("leads.jsonl"))
    answers = {lead["input"]: lead["expected"] for lead in list(leads)[:-_LEFT_TO_REVIEW]}
    right: list[Trace] = []
    wrong: list[Trace] = []
    reviewed = (trace for trace in traces if trace.input in answers)
    for trace in sorted(reviewed, key=lambda trace: trace.input):
        is_right = trace.output["label"] == answers[trace.input]["label"]
        (right if is_right else wrong).append(trace)
    if not right:
        raise GoldtraceError("The model got no lead right, so there is nothing to approve.")
    workspace.goldtrace_json("review", "approve", *_ids(right), *_REVIEWER)
    say(f"A script plays the reviewer, using the labels in leads.jsonl. It approved {len(right)}.")
    for trace in wrong[:1]:
        answer = answers[trace.input]
        correction = ("--expected", json.dumps(answer))
        workspace.goldtrace_json("review", "correct", *_ids([trace]), *correction, *_REVIEWER)
        say(
            f'It corrected "{one_line(trace.input, 80)}" '
            f"from {trace.output['label']} to {answer['label']}."
        )
    if rejected := wrong[1:]:
        workspace.goldtrace_json("review", "reject", *_ids(rejected), *_REVIEWER)
        say(f"It rejected the other {len(rejected)} wrong answers.")
    say(f"It left {_LEFT_TO_REVIEW} for you. Until they are reviewed, they are in no dataset.")


def _promote(workspace: Workspace) -> None:
    _heading("3. Promote the reviewed traces", "goldtrace dataset promote leads")
    workspace.goldtrace("dataset", "promote", "leads", *_REVIEWER)


def _gate(workspace: Workspace, step: int, version: str) -> str:
    command = ["replay", "--candidate", f"app:qualify_{version}", "--html", f"{version}.html"]
    if workspace.model:
        command += _REAL_MODEL_OPTIONS
    _heading(f"{step}. Gate {version}: {_CANDIDATES[version]}", f"goldtrace {shlex.join(command)}")
    workspace.goldtrace(*command)
    runs = workspace.goldtrace_json("runs", "list")
    if not runs or runs[0]["candidate"]["version"] != version:
        raise GoldtraceError(f"The replay of {version} stored no run.")
    return "UNDECIDED" if runs[0]["undecided"] else str(runs[0]["verdict"]).upper()


def _conclude(workspace: Workspace, verdicts: dict[str, str], crm_before: list[str]) -> None:
    _heading("Result")
    for version, verdict in verdicts.items():
        say(f"{verdict:<5}  {version}, {_CANDIDATES[version]}")
    written = len(workspace.lines("crm.jsonl")) - len(crm_before)
    say(f"The two replays wrote {written} rows to the CRM, which had {len(crm_before)}.")
    settings = [f"export {name}={shlex.quote(v)}" for name, v in workspace.model_settings.items()]
    _heading("Try next", f"cd {shlex.quote(str(workspace.folder))}", *settings)
    say("Open v3.html to see what broke, case by case.")
    say("Remove a cue from prompts/v2.txt, then run `goldtrace replay`.")
    say("Review the rest: `goldtrace review next`, or `goldtrace serve` for the web app.")
    say("In your own project, start with `goldtrace init`.")


def _ids(traces: list[Trace]) -> list[str]:
    return [trace.trace_id or "" for trace in traces]


def _heading(title: str, *commands: str) -> None:
    say(f"\n{title}", "bold underline")
    for command in commands:
        say(f"$ {command}", "cyan")
