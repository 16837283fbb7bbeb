"""What holds for every command."""

import click
import pytest

from goldtrace_cli.main import main
from tests.support.cli import invoke

# They print a file, or run until they are stopped, or only tell a story.
NO_REPORT = {"demo", "serve", "traces export", "dataset export", "runs export-sign-offs"}


def commands(group=main, path=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{path}{name} ")
        else:
            yield path + name, command


def flags(command):
    return {flag for parameter in command.params for flag in parameter.opts}


def test_every_command_and_option_has_help():
    for name, command in commands():
        options = [each for each in command.params if isinstance(each, click.Option)]
        assert command.help and all(option.help for option in options), name


def test_a_report_can_be_json_and_an_export_can_go_to_a_file():
    assert {name for name, command in commands() if "--json" not in flags(command)} == NO_REPORT
    assert all("--output" in flags(command) for name, command in commands() if "export" in name)


@pytest.mark.parametrize("command", [("rescore",), ("runs", "show")])
def test_an_interrupt_is_not_taken_for_a_block(command, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("goldtrace_cli.commands.rescore.load_live_suite", interrupt)
    monkeypatch.setattr("goldtrace_cli.commands.runs.find_run", interrupt)
    assert invoke(*command).exit_code == 130
