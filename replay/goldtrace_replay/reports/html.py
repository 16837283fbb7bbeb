"""The report as one HTML file that loads nothing and runs no script."""

from itertools import islice

import jinja2

from goldtrace_replay.reports import calls, plots, wording
from goldtrace_replay.reports.comparison import comparisons
from goldtrace_schemas.run import Run
from goldtrace_schemas.wording import amount, as_text, one_line

MAX_CASES_SHOWN = 500


def template_environment(*loaders: jinja2.BaseLoader) -> jinja2.Environment:
    """The report's templates, after any others that want to use its macros."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([*loaders, jinja2.PackageLoader("goldtrace_replay.reports")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        calls=calls, wording=wording, plots=plots, amount=amount, as_text=as_text, one_line=one_line
    )
    return environment


def render_html(run: Run) -> str:
    shown = list(islice(comparisons(run), MAX_CASES_SHOWN))
    return template_environment().get_template("report.html").render(run=run, comparisons=shown)
