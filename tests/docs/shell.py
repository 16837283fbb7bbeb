"""The lines of a shell example: running them, or only parsing them."""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from goldtrace_collector.settings import load_settings
from goldtrace_traces.redaction.rules import RedactionRules
from tests.docs import command_line
from tests.docs.pages import ROOT
from tests.support.cli import invoke

USUAL_URL = "http://127.0.0.1:4318"

_ASSIGNMENT = re.compile(r"([A-Z_]+)=(.*)")
_ANOTHER_SERVER = re.compile(r"://|--kafka|GOLDTRACE_KAFKA")


def lines_of(block):
    return block.text.replace("\\\n", " ").strip().splitlines()


def take_up(block, parsed, run):
    """Only parses the lines that start as in `parsed`. Gives what each of the others printed."""
    exported, printed = {}, {}
    for line in lines_of(block):
        if line.startswith(tuple(parsed)):
            parse(line, exported)
        else:
            printed[line] = run(line)
    return printed


@dataclass
class Command:
    variables: dict
    words: list
    output_file: str | None
    exit_code: int

    @classmethod
    def read(cls, line):
        words, variables, output_file = shlex.split(line, comments=True), {}, None
        if words[0] == "export":
            del words[0]
        while words and (assignment := _ASSIGNMENT.fullmatch(words[0])):
            variables[assignment[1]] = assignment[2]
            del words[0]
        if words[-2:-1] == [">"]:
            *words, _, output_file = words
        exits = re.search(r"# exits with (\d)$", line)
        return cls(variables, words, output_file, int(exits[1]) if exits else 0)


def run(line, server_url):
    """Runs it in the working directory, and returns its stdout."""
    assert not _ANOTHER_SERVER.search(line.replace(USUAL_URL, "")), f"Only parse this: {line}"
    command = Command.read(line.replace(USUAL_URL, server_url))
    with patch.dict(os.environ, command.variables):
        match command.words:
            case ["goldtrace", *arguments] if arguments[:1] != ["serve"]:
                done = invoke(*arguments)
                code, said = done.exit_code, done.output
            case ["python", *arguments]:
                done = python(*arguments)
                code, said = done.returncode, done.stderr
            case _:
                raise AssertionError(f"This cannot be run, so list it under `parsed`: {line}")
    assert code == command.exit_code, f"`{line}` exited with {code}:\n{said}"
    if command.output_file:
        Path(command.output_file).write_text(done.stdout, encoding="utf-8")
    return done.stdout


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=120)


def parse(line, exported):
    """Checks all that can be checked without running it. `exported` takes what it exports."""
    subprocess.run(["sh", "-n", "-c", line], check=True)
    command = Command.read(line)
    words = command.words
    if not words:
        exported.update(command.variables)
    elif words[0] == "make":
        targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
        assert words[1] in targets, f"The Makefile has no such target: {line}"
    elif "goldtrace" in words:  # under Compose, the service has the same name as the program
        arguments = words[len(words) - words[::-1].index("goldtrace") :]
        with patch.dict(os.environ, exported | command.variables):
            parameters = command_line.parse(arguments)
            if arguments[0] == "serve":
                load_settings(**parameters)
                RedactionRules.from_environment()
