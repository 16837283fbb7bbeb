"""A user's project in a temporary folder: an app, its cases and a suite."""

import json
import textwrap

import yaml

from goldtrace_replay import run_suite

# More than a busy machine ever adds to an attempt.
SLACK_MS = 60_000
GOLDEN = {"golden": {"type": "equals"}}
CRASHING_ONCE = """
    import os, threading

    together = threading.Barrier(2)

    def run(number):
        if not os.path.exists("crashed"):
            together.wait()
            open("crashed", "w")
            os._exit(3)
        return number
"""
FALLING_BACK = """
    import functools, urllib.request

    @functools.cache
    def settings():
        try:
            return urllib.request.urlopen("URL").read()
        except OSError:
            return None

    def run(number):
        settings()
        return number

    def echo(number):
        return number
"""


class Project:
    def __init__(self, folder, app, cases=None, **suite):
        self.folder = folder
        self.suite = folder / "goldtrace.yaml"
        self.write("app.py", app)
        self.set_cases(numbered(20) if cases is None else cases)
        keys = {"dataset": "cases.jsonl", "candidate": "app:run", "evaluators": GOLDEN} | suite
        keys.setdefault("allow_paths", [".."])  # Tests read the marks that the app leaves.
        keys.setdefault("latency_slack_ms", SLACK_MS)
        self.write("goldtrace.yaml", yaml.safe_dump(keys))

    def write(self, name, text):
        (self.folder / name).write_text(textwrap.dedent(text))

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def set_cases(self, cases):
        self.write("cases.jsonl", "".join(json.dumps(case) + "\n" for case in cases))

    def replay(self, **overrides):
        return run_suite(self.suite, fail_on="never", **overrides)


def numbered(count, **fields):
    """Cases for a workflow that gives its input back."""
    return [{"id": f"c{n}", "input": n, "expected": n} | fields for n in range(count)]


def rule(run, name):
    [found] = [each for each in run.rules if each.name == name]
    return found


def ignore_machine_load(suite):
    """Keep a busy machine from changing the verdict of a suite file that gates latency."""
    suite.write_text(f"{suite.read_text()}\nlatency_slack_ms: {SLACK_MS}\n")
