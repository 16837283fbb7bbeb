"""The product's commands, as click knows them."""

from functools import cache

import click

from goldtrace_cli.main import main


@cache
def commands():
    """The context of every command and group, by the words that name it after `goldtrace`."""

    def walk(words, context):
        yield words, context
        group = context.command
        for name in group.list_commands(context) if isinstance(group, click.Group) else ():
            child = click.Context(group.get_command(context, name), context, name)
            yield from walk((*words, name), child)

    return dict(walk((), click.Context(main, info_name="goldtrace", **main.context_settings)))


def split_command(words):
    """The leading words that name a command, and the rest."""
    length = max(n for n in range(len(words) + 1) if tuple(words[:n]) in commands())
    return tuple(words[:length]), list(words[length:])


def flags_of(name):
    context = commands()[name]
    parameters = context.command.get_params(context)
    options = (each for each in parameters if isinstance(each, click.Option))
    return {flag for option in options for flag in (*option.opts, *option.secondary_opts)}


def parse(words):
    """The parameters that the command would get. Raises as it would, and runs nothing."""
    name, arguments = split_command(words)
    known = commands()[name]
    if isinstance(known.command, click.Group):
        raise click.UsageError(f"No such command: goldtrace {' '.join(words)}")
    with known.command.make_context(known.info_name, arguments, known.parent) as context:
        return context.params
