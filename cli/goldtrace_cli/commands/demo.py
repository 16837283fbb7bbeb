"""`goldtrace demo`"""

from pathlib import Path

import click

from goldtrace_cli.demo.tour import run_tour
from goldtrace_cli.demo.workspace import Workspace
from goldtrace_cli.output import server_extra


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), required=False)
@click.option("--model", metavar="NAME", help="Call this model.  [default: a local stand-in]")
@click.option("--base-url", metavar="URL", help="The model's OpenAI-compatible endpoint.")
@click.option("--serve", is_flag=True, help="Leave the web app open at the end.")
def demo(model: str | None, base_url: str | None, folder: Path | None, serve: bool) -> None:
    """Trace an example agent, review and promote its chats, then gate two new policies.

    It works in a new FOLDER, by default goldtrace-demo.
    """
    if base_url and not model:
        raise click.UsageError("--base-url needs --model: the name of a model that it serves.")
    with server_extra():
        import goldtrace_collector.server  # noqa: F401

    run_tour(Workspace.create(folder, model, base_url), keep_serving=serve)
