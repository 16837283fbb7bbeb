"""`goldtrace canary`"""

import re
from typing import Any

import click

from goldtrace.client import Client, connect
from goldtrace_cli.output import (
    console,
    json_option,
    local_time,
    note,
    plain,
    print_json,
    print_table,
)
from goldtrace_collector.canaries.wording import METRIC_NAMES, figure, is_measured, period, title
from goldtrace_schemas.attributes import ROLLOUT_NAME_PATTERN
from goldtrace_schemas.canary import CanaryStatus

_STYLES = {"running": "bold yellow", "promoted": "bold green", "rolled_back": "bold red"}
_BARS = " ▁▂▃▄▅▆▇█"
_CHART_WIDTH = 20


def _rollout_name(text: str) -> str:
    if not re.fullmatch(ROLLOUT_NAME_PATTERN, text):
        raise click.BadParameter("give the name that the app's Rollout has.")
    return text


_name = click.argument("name", type=_rollout_name)
_version = click.option(
    "--version", help="The candidate's version.  [default: that of the newest canary]"
)
_id = click.option("--id", help="The canary's id, as `canary list` shows it.")
_reason = click.option(
    "--reason",
    default="By hand.",
    show_default=True,
    help="Why. It is kept with the transition for good.",
)


@click.group()
def canary() -> None:
    """Release a candidate to a growing share of traffic. NAME is its Rollout's name."""


@canary.command()
@_name
@click.option("--version", help="The candidate's version.  [default: the newest that the app has]")
@click.option(
    "--force", is_flag=True, help="Start whatever the gate and reviewers say. This is recorded."
)
@click.option(
    "--timeout",
    type=float,
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="How long until an unfinished request counts as failed.",
)
@json_option
def start(name: str, as_json: bool, **request: Any) -> None:
    """Send 5% of requests to the candidate. The server steps it up or rolls it back."""
    with connect() as client:
        _print(client, client.canaries.start(name, **request), as_json)


@canary.command()
@_name
@_version
@_id
@json_option
def status(name: str, as_json: bool, **which: Any) -> None:
    """Show both arms, and the evidence over time."""
    with connect() as client:
        _print(client, client.canaries.get(name, **which), as_json)


@canary.command("list")
@json_option
def list_canaries(as_json: bool) -> None:
    """List every canary, newest first."""
    with connect() as client:
        found = client.canaries.list()
    if as_json:
        print_json(found)
    elif found:
        print_table(
            ["Canary", "Version", "State", "Share", "Started", "Id"],
            [
                [
                    each.name,
                    each.version or "",
                    each.state.replace("_", " "),
                    f"{each.share:.0%}",
                    local_time(each.transitions[0].at),
                    each.id,
                ]
                for each in found
            ],
        )
    else:
        note("No canaries yet. `goldtrace canary start NAME` begins one.")


@canary.command()
@_name
@_version
@_id
@_reason
@click.option("--force", is_flag=True, help="Override a reviewer's rejection. This is recorded.")
@json_option
def promote(name: str, as_json: bool, **request: Any) -> None:
    """Send every request to the candidate, without waiting for evidence."""
    with connect() as client:
        _print(client, client.canaries.promote(name, **request), as_json)


@canary.command()
@_name
@_version
@_id
@_reason
@json_option
def rollback(name: str, as_json: bool, **request: Any) -> None:
    """Send every request to the baseline, also after a promotion."""
    with connect() as client:
        _print(client, client.canaries.roll_back(name, **request), as_json)


def _print(client: Client, shown: CanaryStatus, as_json: bool) -> None:
    if as_json:
        print_json(shown)
        return
    heading = f"{shown.name}: {title(shown)}, at {shown.share:.0%} (id {shown.id})"
    console().print(plain(heading, _STYLES[shown.state]), plain(shown.summary), sep="\n")
    if shown.rejection:
        console().print(plain(f"On run {shown.run_id}, {shown.rejection}", "red"))
    for other in client.canaries.list():
        if other.name == shown.name and other.id != shown.id and other.state != "rolled_back":
            console().print(
                plain(f"Also, {title(other)}, at {other.share:.0%} in apps whose candidate it is.")
            )
    console().print()
    evidence = shown.evidence
    if evidence.baseline.observations or evidence.candidate.observations:
        rows = [
            [
                label,
                figure(evidence, evidence.baseline, metric),
                figure(evidence, evidence.candidate, metric),
                _chart([point.harm.get(metric) for point in history]),
                _chart([point.safety.get(metric) for point in history]),
            ]
            for metric, label in METRIC_NAMES.items()
            for history in [evidence.history if is_measured(evidence, metric) else []]
        ]
        print_table(["", "Baseline", "Candidate", "Towards rollback", "Towards a step up"], rows)
    console().print(plain("".join(period(shown, local_time))), "", sep="\n")
    print_table(
        ["When", "Share", "By", "Why"],
        [[local_time(t.at), f"{t.share:.0%}", t.actor, t.reason] for t in shown.transitions],
    )


def _chart(progress: list[float | None]) -> str:
    heights = [min(max(value, 0), 1) for value in progress if value is not None]
    if not heights:
        return ""
    thinned = heights[:: -(len(heights) // _CHART_WIDTH or 1)][::-1]
    bars = "".join(_BARS[round(height * (len(_BARS) - 1))] for height in thinned)
    return f"{heights[-1]:4.0%} {bars}"
