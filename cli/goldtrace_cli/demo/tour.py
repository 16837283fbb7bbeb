"""The demo's steps, and what it says at each."""

import json
import shlex
import time
from contextlib import suppress
from typing import Any

import httpx2

from goldtrace.client import Client
from goldtrace_cli.demo.workspace import Workspace
from goldtrace_cli.output import say
from goldtrace_replay.reports.wording import verdict_word
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.run import Run
from goldtrace_schemas.trace import Trace
from goldtrace_schemas.wording import counted, one_line

_REVIEWER = "demo-script"
_CANDIDATES = {"v2": "a shorter policy", "v3": "a still shorter one"}
_LEDGER = "refunds.jsonl"
# A real model takes time and money, and a small one on a CPU queues its requests.
_REAL_MODEL_OPTIONS = ("--repeats", "1", "--timeout", "600")
_PROJECTION_SECONDS = 60
_LEFT_TO_REVIEW = 2


def run_tour(workspace: Workspace, *, keep_serving: bool) -> None:
    _introduce(workspace)
    customers = [json.loads(line) for line in workspace.lines("customers.jsonl")]
    with workspace.server() as server:
        with httpx2.Client(base_url=workspace.url, timeout=60, trust_env=False) as http:
            client = Client(http)
            _review(client, customers, _capture(workspace, client, customers))
        _promote(workspace)
        paid_before = len(workspace.lines(_LEDGER))
        runs = {
            version: _gate(workspace, step, version) for step, version in enumerate(_CANDIDATES, 4)
        }
        _conclude(workspace, runs, paid_before)
        if keep_serving:
            say(f"\nThe web app is open at {workspace.url}. Ctrl-C stops it.", "bold")
            with suppress(KeyboardInterrupt):
                server.wait()


def _introduce(workspace: Workspace) -> None:
    say(f"An agent that handles a shop's returns is now in {workspace.folder}/.")
    if workspace.model:
        say(f"It calls {workspace.model}.")
    else:
        say(
            "No model is configured, so it calls a local STAND-IN: a script that reads its rules "
            "from the policy. It has no price, so cost is compared in tokens. --base-url and "
            "--model use a real one."
        )


def _capture(workspace: Workspace, client: Client, customers: list[Any]) -> list[Trace]:
    _heading("1. Trace production", "goldtrace serve", "python traffic.py")
    workspace.python("traffic.py")
    turns = sum(len(customer["says"]) for customer in customers)
    deadline = time.monotonic() + _PROJECTION_SECONDS
    while (status := client.operations.status()).lag or status.traces < turns:
        if time.monotonic() > deadline:
            raise GoldtraceError(f"Only {status.traces} of {turns} traces arrived.")
        time.sleep(0.1)
    say(
        f"The server logged {turns} turns of {len(customers)} conversations, "
        f"and the agent paid {counted(len(workspace.lines(_LEDGER)), 'refund')}."
    )
    return [*client.traces.get_many([each.trace_id for each in client.traces.list()]).values()]


def _review(client: Client, customers: list[Any], traces: list[Trace]) -> None:
    _heading("2. Review", "goldtrace review approve --conversation ID")
    approved = 0
    for customer in customers[:-_LEFT_TO_REVIEW]:
        turns = [trace for trace in traces if trace.conversation == customer["conversation"]]
        paid = [call.arguments for turn in turns for call in turn.tool_calls if call.writes]
        if paid == customer["refunds"]:
            ids = [turn.trace_id or "" for turn in turns]
            client.reviews.give(ids, "approved", reviewer=_REVIEWER)
            approved += 1
    if not approved:
        raise GoldtraceError("The model got no conversation right, so there is nothing to approve.")
    say(
        f"A script plays the reviewer. It approved {counted(approved, 'conversation')} that ended "
        f"as customers.jsonl says, and left {len(customers) - approved} for you."
    )


def _promote(workspace: Workspace) -> None:
    _heading("3. Promote the reviewed turns", "goldtrace dataset promote refunds")
    workspace.goldtrace("dataset", "promote", "refunds", "--reviewer", _REVIEWER)


def _gate(workspace: Workspace, step: int, version: str) -> Run:
    command = ["replay", "--candidate", f"app:chat_{version}", "--html", f"{version}.html"]
    if workspace.model:
        command += _REAL_MODEL_OPTIONS
    _heading(f"{step}. Gate {version}: {_CANDIDATES[version]}", f"goldtrace {shlex.join(command)}")
    workspace.goldtrace(*command)
    run = Run.model_validate(workspace.goldtrace_json("runs", "show", "latest"))
    if run.candidate.version != version:
        raise GoldtraceError(f"The replay of {version} stored no run.")
    return run


def _conclude(workspace: Workspace, runs: dict[str, Run], paid_before: int) -> None:
    _heading("Result")
    for version, run in runs.items():
        say(f"{verdict_word(run):<5}  {version}, {_CANDIDATES[version]}{_why(run)}")
    paid = len(workspace.lines(_LEDGER)) - paid_before
    say(f"Production paid {counted(paid_before, 'refund')}. The two replays paid {paid}.")
    settings = [f"export {name}={shlex.quote(v)}" for name, v in workspace.model_settings.items()]
    _heading("Try next", f"cd {shlex.quote(str(workspace.folder))}", *settings)
    say("Open v3.html to see the approved and the new calls side by side.")
    say("Change the 30 days in policies/v1.txt to 60, then run `goldtrace replay`.")
    say("Review the rest: `goldtrace review next`, or `goldtrace serve` for the web app.")
    say("In your own project, start with `goldtrace init`.")


def _why(run: Run) -> str:
    """Give the worst case's reason, to follow a verdict on its line. A wrong write comes first."""
    failed = sorted((case for case in run.cases if case.failed), key=lambda case: not case.calls)
    return f" ({one_line(failed[0].reason, 120)})" if failed else ""


def _heading(title: str, *commands: str) -> None:
    say(f"\n{title}", "bold underline")
    for command in commands:
        say(f"$ {command}", "cyan")
