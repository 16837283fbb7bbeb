"""`python -m tests.release.write_stored` keeps what this version writes, under stored/VERSION."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path

from packaging.version import Version

from tests.evaluators.scoring import verdict
from tests.support.agent_load import agent_spans, invented_conversation
from tests.support.cli import invoke, invoke_json
from tests.support.model_server import ModelServer
from tests.support.server import Server, wait_until
from tests.support.spans import PROTOBUF, otlp_body

STORED = Path(__file__).with_name("stored")
RELEASES = sorted((each.name for each in STORED.iterdir()), key=Version)
PROGRAM = ["app.py", "goldtrace.yaml", "judged.yaml"]
LEADS = 6


def stand_in_model(request):
    instruction, lead = (message["content"] for message in request["messages"])
    if "verdict" in instruction:
        return verdict("pass")
    if "anything" in instruction:
        return "It depends."
    return "support" if "password" in lead else "sales"


def main():
    target = STORED / version("goldtrace")
    if (target / "answers.json").exists():
        sys.exit(f"{target} is written already. Raise the version first.")
    with tempfile.TemporaryDirectory() as work, chdir(work), ModelServer(stand_in_model) as model:
        for name in PROGRAM:
            shutil.copy(STORED / RELEASES[-1] / name, work)
        for name in [name for name in os.environ if name.startswith("GOLDTRACE_")]:
            del os.environ[name]
        os.environ.update(OPENAI_BASE_URL=model.base_url, GOLDTRACE_REVIEWER="release-script")
        with Server(Path(work, ".goldtrace")) as server:
            trace_ids = _trace(server)
            trace_ids["agent"] = _trace_an_agent(server)
            _curate(trace_ids)
            _gate_and_release()
            answers = _ask(trace_ids)
            _keep("traces.jsonl", "traces", "export")
            invoke_json("backup", "create", "backup.avro")
            assert server.stop() == 0
        target.mkdir(exist_ok=True)
        for file in [*PROGRAM, "backup.avro", *Path().glob("*.json*")]:
            shutil.copy(file, target)
        Path(".goldtrace/reserve").unlink()  # It holds no data, only room for a full disk.
        with tarfile.open(target / "home.tar.xz", "w:xz") as archive:
            archive.add(".goldtrace", "home")
    text = json.dumps(answers, indent=1, ensure_ascii=False)
    (target / "answers.json").write_text(text + "\n", encoding="utf-8")


def _trace(server):
    environment = os.environ | {"GOLDTRACE_URL": server.url}
    subprocess.run([sys.executable, "app.py"], env=environment, check=True)
    wait_until(lambda: server.settle()["traces"] == LEADS, "the traces")
    listed = [each["trace_id"] for each in invoke_json("traces", "list")]
    return {invoke_json("traces", "show", each)["input"]: each for each in listed}


def _trace_an_agent(server):
    """Its calls repeat their history, which the store keeps in a row of its own."""
    spans = agent_spans(invented_conversation(0, steps=2), 0)
    server.http.post("/v1/traces", content=otlp_body(spans), headers=PROTOBUF).raise_for_status()
    wait_until(lambda: server.settle()["traces"] == LEADS + 1, "the agent's trace")
    return spans[0].trace_id


def _curate(trace_ids):
    invoke_json("traces", "delete", trace_ids.pop("Forget me"), "--yes")
    support, *sales, greeting, empty = (
        trace_ids[lead] for lead in ("I lost my password", "Báo giá", "我们要采购", "Hello", "")
    )
    invoke_json("review", "approve", support, "--critical", "--tag", "support")
    invoke_json("review", "approve", *sales)
    invoke_json("dataset", "promote", "leads")
    invoke_json("review", "correct", greeting, "--expected", '{"label": "none"}', "--note", "Vague")
    invoke_json("review", "reject", empty)
    invoke_json("dataset", "promote", "leads")
    _keep("dataset.jsonl", "dataset", "export", "leads")


def _gate_and_release():
    invoke_json("baseline", "freeze")
    run = invoke_json("replay")
    invoke_json("runs", "sign-off", run["id"], run["cases"][0]["id"], "--reject", "--note", "Wrong")
    _keep("run.json", "runs", "show", run["id"], "--json")
    _keep("sign-offs.json", "runs", "export-sign-offs")
    invoke_json("judge", "calibrate", "--suite", "judged.yaml")
    _keep("shadow.json", "shadow", "--once", "--since", "1d", "--json")
    invoke_json("canary", "start", "lead", "--force")
    invoke_json("canary", "rollback", "lead", "--reason", "It answers in prose")
    invoke_json("keys", "create", "--scope", "ingest", "--name", "app")


def _ask(trace_ids):
    commands = [
        "traces list",
        *(f"traces show {each}" for each in trace_ids.values()),
        "review list",
        "dataset list leads",
        "dataset diff leads@1 leads@2",
        "runs list",
        "canary status lead",
        "keys list",
    ]
    return {command: invoke_json(*command.split()) for command in commands}


def _keep(file, *command):
    result = invoke(*command)
    assert result.exit_code == 0, result.output
    Path(file).write_text(result.stdout, encoding="utf-8")


if __name__ == "__main__":
    main()
