"""Real runs of a tiny workflow, for tests of what reads them."""

import json

from goldtrace_replay.running.runner import replay
from goldtrace_replay.suite import load_suite

APP = """
import goldtrace

@goldtrace.workflow(version="v2")
def answer(text):
    return {"label": "no" if "wrong" in text else "yes", "echo": text}
"""


def make_run(folder, inputs, critical=False, **suite_keys):
    """Each case expects, and was recorded with, `yes`. An input with `wrong` in it gets `no`."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "app.py").write_text(APP)
    cases = [
        {
            "id": f"c{n}",
            "input": text,
            "expected": {"label": "yes"},
            "critical": critical,
            "recorded": {
                "output": {"label": "yes", "echo": text},
                "latency_ms": 900.0 + n,
                "cost_usd": 0.001,
            },
        }
        for n, text in enumerate(inputs)
    ]
    (folder / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    suite = {
        "dataset": "cases.jsonl",
        "candidate": "app:answer",
        "repeats": 1,
        "evaluators": {"golden": {"type": "equals", "path": "label"}},
        "gate": {"golden": {"min": "90%"}},
    }
    (folder / "goldtrace.yaml").write_text(json.dumps(suite | suite_keys))
    return replay(load_suite(folder / "goldtrace.yaml"))
