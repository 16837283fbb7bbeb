"""The entry point. A command's module is imported only when that command runs."""

import atexit
import gc
import importlib
from collections import Counter
from typing import Any

import click

# name: what `goldtrace --help` says of it. The command is `commands.<name>.<name>`.
COMMANDS = {
    "demo": "Run the whole loop on an example app.",
    "init": "Write a suite, starter cases and a CI workflow.",
    "serve": "Collect traces, and serve the API and the web app.",
    "traces": "List, show, import, export and delete traces.",
    "review": "Approve, correct or reject traces.",
    "dataset": "Promote reviewed traces into versioned datasets.",
    "baseline": "Freeze the results that later changes are compared with.",
    "replay": "Run a candidate over a dataset and gate it.",
    "compare": "Gate several candidates, and recommend one.",
    "runs": "List, show, diff and push stored runs.",
    "explain": "Find which change broke which case.",
    "rescore": "Apply new evaluators or rules to a stored run.",
    "judge": "Compare a judge with people's reviews.",
    "shadow": "Replay live traffic against a candidate.",
    "canary": "Release a candidate to a growing share of traffic.",
    "keys": "Make and revoke API keys.",
    "doctor": "Check the installation, the suite, the server, the log and the store.",
    "rebuild": "Recreate the store's tables from the event log.",
    "backup": "Back up, restore or move all stored data.",
    "dead-letters": "List and retry events that could not be read.",
}
INTERRUPTED = 130
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


class UserError(click.ClickException):
    exit_code = 2


def refuse_repeats(command: click.Command, arguments: list[str], parent: click.Context) -> None:
    """Refuse a second value for an option that takes one. Click would drop the first unseen."""
    context = click.Context(command, parent, command.name, resilient_parsing=True)
    _, rest, given = command.make_parser(context).parse_args(list(arguments))
    for option, times in Counter(given).items():
        if not isinstance(option, click.Option) or option.multiple or option.is_flag:
            continue
        if times > 1:
            flag = max(option.opts, key=len)
            hint = " To choose between several, use `goldtrace compare`." * (flag == "--candidate")
            raise UserError(f"{flag} was given {times} times, and takes one value.{hint}")
    if isinstance(command, click.Group) and rest and (inner := command.commands.get(rest[0])):
        refuse_repeats(inner, rest[1:], context)


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(
            importlib.import_module(f"goldtrace_cli.commands.{name}"), name
        )
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            refuse_repeats(command, rest, ctx)
        return name, command, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        from goldtrace_schemas.errors import GoldtraceError

        try:
            return super().invoke(ctx)
        except GoldtraceError as error:
            raise UserError(str(error)) from error
        except click.FileError as error:
            raise UserError(error.format_message()) from error
        except KeyboardInterrupt:  # click would exit with 1, which means BLOCK
            click.echo("\nInterrupted.", err=True)
            ctx.exit(INTERRUPTED)


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="goldtrace")
def main() -> None:
    """Turn production LLM traces into golden datasets, and gate every change against them.

    Exit codes: 0 done, PASS or WARN; 1 BLOCK, or a failed check; 2 bad usage or input; 3 the gate
    could not decide.
    """


def run() -> None:
    """Run the command line as a process of its own."""
    # Modules, cases and attempts last until the end, so scanning them for garbage finds nothing.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    main(prog_name="goldtrace")
