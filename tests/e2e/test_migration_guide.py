"""Runs the commands in docs/migration-guide.md, as they stand there."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.cli import invoke, invoke_json
from tests.support.server import Server

ROOT = Path(__file__).parents[2]


def guides_commands():
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/migration-guide.md").read_text(), re.S)
    return [line for block in blocks for line in block.splitlines()]


def test_the_guide_ends_in_a_promotion_and_only_production_writes_to_the_crm(
    tmp_path, home, monkeypatch
):
    folder = tmp_path / "lead"
    leftovers = shutil.ignore_patterns("crm.jsonl", ".goldtrace", "baselines")
    shutil.copytree(ROOT / "examples/lead_qualification", folder, ignore=leftovers)
    monkeypatch.chdir(folder)
    monkeypatch.delenv("LEAD_MODEL", raising=False)
    monkeypatch.setenv("GOLDTRACE_REPEATS", "1")
    crm, printed = folder / "crm.jsonl", {}
    serve, *commands = guides_commands()
    assert serve == "goldtrace serve"
    with Server(home) as server:
        monkeypatch.setenv("GOLDTRACE_URL", server.url)  # as its port is a free one
        for line in commands:
            program, *arguments = shlex.split(line, comments=True)
            if program == "python":
                subprocess.run([sys.executable, *arguments], check=True, timeout=120)
                continue
            assert program == "goldtrace"
            before = crm.read_bytes()
            result = invoke(*arguments)
            assert result.exit_code == line.endswith("# exits with 1"), f"{line}\n{result.output}"
            assert crm.read_bytes() == before, f"`{line}` wrote to the CRM"
            printed.setdefault(arguments[0], []).append(result.stdout)
        status = invoke_json("canary", "status", "lead")

    assert len(crm.read_text().splitlines()) == 120
    compared, scored = printed["shadow"]
    assert "Compared app:qualify_v2 on 40 traces of lead; 0 skipped" in compared
    assert "Scored 120 traces of lead" in scored
    assert "golden differs in shadow" in printed["review"][0]
    assert (status["state"], status["version"], status["forced"]) == ("promoted", "v2", False)
