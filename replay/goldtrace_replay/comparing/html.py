"""A comparison, or the difference of two runs, as one HTML file that loads nothing."""

from typing import Any

from goldtrace_replay.comparing.outputs import outputs_of
from goldtrace_replay.comparing.plot import scatter_of
from goldtrace_replay.comparing.run_diff import GROUPS, RunDiff
from goldtrace_replay.comparing.standings import Standings
from goldtrace_replay.comparing.table import table_of
from goldtrace_replay.reports.html import MAX_CASES_SHOWN, template_environment


def page_values(standings: Standings) -> dict[str, Any]:
    """Give what the templates need, for the report and the web app alike."""
    return {
        "standings": standings,
        "table": table_of(standings),
        "scatter": scatter_of(standings),
        "cases": outputs_of([(each.name, each.run) for each in standings.all]),
    }


def render_standings(standings: Standings) -> str:
    template = template_environment().get_template("compare_report.html")
    return template.render(page_values(standings), most=MAX_CASES_SHOWN)


def render_diff(diff: RunDiff) -> str:
    template = template_environment().get_template("diff_report.html")
    return template.render(diff=diff, headings=GROUPS, most=MAX_CASES_SHOWN)
