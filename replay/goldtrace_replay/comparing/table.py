"""The one table of a comparison, in words that the terminal and the pages share."""

from dataclasses import dataclass

from goldtrace_replay.comparing.figures import Figures
from goldtrace_replay.comparing.standings import Standing, Standings
from goldtrace_replay.reports.wording import rule_row
from goldtrace_schemas.run import RuleResult, Run
from goldtrace_schemas.wording import amount


@dataclass(frozen=True)
class Row:
    standing: Standing | None  # None for the baseline
    cells: list[str]


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: list[Row]


def table_of(standings: Standings) -> Table:
    shown = [_evaluator_rules(each.run) for each in standings.all]
    names = list(dict.fromkeys(name for rules in shown for name in rules))

    def row(standing: Standing | None, figures: Figures, rules: dict[str, RuleResult]) -> Row:
        cells = [_rate(figures)]
        for name in names:
            words = rule_row(rules[name]) if name in rules else None
            text = (words.candidate if standing else words.baseline) if words else "–"
            cells.append(text.partition("\n")[0])
        return Row(standing, [*cells, cost_text(figures), amount(figures.latency.value, "ms")])

    rows = [row(each, each.figures, own) for each, own in zip(standings.all, shown, strict=True)]
    if standings.baseline:
        fullest = min(standings.all, key=lambda each: each.stopped_early)
        rows.append(row(None, standings.baseline, _evaluator_rules(fullest.run)))
    return Table(["All checks", *names, "Cost a call", "Latency"], rows)


def cost_text(figures: Figures) -> str:
    if figures.cost.value is not None:
        return amount(figures.cost.value, "usd")
    return amount(figures.tokens.value, "tokens") if figures.tokens.value else "unknown"


def _evaluator_rules(run: Run) -> dict[str, RuleResult]:
    return {rule_row(rule).name: rule for rule in run.rules if rule.name in run.evaluators}


def _rate(figures: Figures) -> str:
    shown = amount(figures.quality.value, "rate")
    if not (interval := figures.interval):
        return shown
    return f"{shown} ({interval[0] * 100:.0f}–{interval[1] * 100:.0f})"
