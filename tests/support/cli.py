import json
import os
import subprocess
import sys

from click.testing import CliRunner

from goldtrace_cli.main import main


def invoke(*arguments, stdin=None):
    """Runs a command in this process, which is quick."""
    words = [str(argument) for argument in arguments]
    return CliRunner().invoke(main, words, input=stdin, catch_exceptions=False)


def invoke_json(*arguments, exit_code=0):
    result = invoke(*arguments, "--json")
    assert result.exit_code == exit_code, result.output
    return json.loads(result.stdout)


def run(*arguments, cwd=None, env=None, timeout=120):
    """Runs a command in a process of its own, as a user does."""
    return subprocess.run(
        [sys.executable, "-P", "-m", "goldtrace_cli", *map(str, arguments)],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=timeout,
    )
