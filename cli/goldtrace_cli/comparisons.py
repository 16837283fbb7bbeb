"""Several candidates, or the difference of two runs, in the terminal."""

from typing import Any

from rich.padding import Padding
from rich.text import Text

from goldtrace_cli.output import console, plain, print_block, print_lines, print_table, say
from goldtrace_cli.verdict import styled_verdict
from goldtrace_replay.comparing.run_diff import GROUPS, RunDiff
from goldtrace_replay.comparing.standings import Standings
from goldtrace_replay.comparing.table import table_of
from goldtrace_replay.reports.wording import verdict_word
from goldtrace_schemas.wording import amount, one_line

_CHANGE_CHARACTERS = 600


def print_standings(standings: Standings, cost: float | None) -> None:
    say(f"{standings.subject()}.")
    table = table_of(standings)
    rows = [
        [row.standing.name, styled_verdict(row.standing.verdict), *row.cells]
        if row.standing
        else [plain(cell, "dim") for cell in ("the baseline", "", *row.cells)]
        for row in table.rows
    ]
    print_table(["Candidate", "Verdict", *table.headings], rows)
    say("")
    for each in standings.all:
        head = styled_verdict(each.verdict), " ", plain(each.name, "bold")
        console().print(Text.assemble(*head, plain(f"  run {each.run.id}", "dim")), soft_wrap=True)
        for reason in each.reasons():
            print_block(Padding.indent(plain(reason), 2))
    say("")
    for line in standings.notes():
        say(line, "dim")
    if cost:
        say(f"This comparison cost {amount(cost, 'usd')}.", "dim")
    print_lines(standings.findings())
    say(standings.headline(), "bold")


def standings_json(standings: Standings, cost: float | None) -> dict[str, Any]:
    chosen, winner = standings.recommended, standings.clear_winner
    return {
        "candidates": [
            {
                "name": each.name,
                "verdict": each.run.verdict,
                "run": each.run.id,
                "passes": each.passes,
                "undecided": each.run.undecided,
                "stopped_early": each.stopped_early,
                "reasons": each.reasons(),
                "pass_rate": each.figures.quality.value,
                "interval": each.figures.interval,
                "cost_usd": each.figures.cost.value,
                "latency_ms": each.figures.latency.value,
            }
            for each in standings.all
        ],
        "recommended": chosen.name if chosen else None,
        "better_than_the_rest": winner.name if winner else None,
        "pairs": [
            {
                "ahead": ahead.name,
                "behind": behind.name,
                "gap": found.gap,
                "told_apart": found.is_real,
                "more_cases": found.more_units,
            }
            for ahead, behind, found in standings.pairs
        ],
        "findings": standings.findings(),
        "cost_usd": cost,
    }


def print_diff(diff: RunDiff, most: int) -> None:
    runs = diff.before, diff.after
    changed = [
        (change.what, *(text[:_CHANGE_CHARACTERS] for text in (change.before, change.after)))
        if change.before or change.after
        else (change.what, "", "differs")
        for change in diff.changes
    ]
    verdicts = ("Verdict", *(styled_verdict(verdict_word(run)) for run in runs))
    print_table(["Run", *(run.id for run in runs)], [verdicts, *diff.measures()])
    say("")
    if changed:
        print_table(["Changed", "From", "To"], changed)
    else:
        say("The runs show no change in the candidate, the dataset or the suite.")
    for group, moves in diff.groups.items():
        if not moves or group == "still_passing":
            continue
        say(f"\n{GROUPS[group]} ({len(moves):,})", "bold")
        for move in moves[:most]:
            say(f"  {move.id} ({move.summary})  {one_line(move.about.input_line, 70)}".rstrip())
            if move.reason and group != "fixed":
                print_block(Padding.indent(plain(one_line(move.reason, 300), "dim"), 4))
        if len(moves) > most:
            say(f"  … and {len(moves) - most:,} more, which --limit shows.")
    say("")
    print_lines(filter(None, [diff.caution()]))
    say(diff.headline(), "bold")
