"""A run as HTML, Markdown or JUnit XML.

Each format has a module, which reads a finished `Run`. `comparison`, `calls` and `plots` prepare
what the formats share, and `wording` spells figures alike in all of them.
"""

from pathlib import Path

from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.run import Run


def write_reports(
    run: Run, *, html: Path | None = None, markdown: Path | None = None, junit: Path | None = None
) -> None:
    # Each renderer is imported only when asked for: most replays write no report.
    if html:
        from goldtrace_replay.reports.html import render_html

        write_report(html, render_html(run))
    if markdown:
        from goldtrace_replay.reports.markdown import render_markdown

        write_report(markdown, render_markdown(run))
    if junit:
        from goldtrace_replay.reports.junit import render_junit

        write_report(junit, render_junit(run))


def write_report(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise GoldtraceError(
            f"Cannot write the report to {path}: {error.strerror}. The run is stored; "
            "`goldtrace runs show` writes its reports to another path."
        ) from error
