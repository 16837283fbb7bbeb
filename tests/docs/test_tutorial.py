"""Follows docs/tutorial.md in a copy of the example that it is about."""

import re
import shlex
import shutil
import subprocess

import pytest

from tests.docs import shell
from tests.docs.pages import ROOT, Page
from tests.docs.setups import SETUPS

TUTORIAL = Page("docs/tutorial.md")


GIT = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=0"]


def delete_line(file, diff):
    text, line = file.read_text(), diff.removeprefix("-")
    assert line in text
    file.write_text(text.replace(line, ""))


@pytest.mark.long
def test_the_tutorial_ends_in_a_blocked_refund_that_was_never_paid(
    server, project, tmp_path, monkeypatch
):
    folder = tmp_path / "agent"
    leftovers = shutil.ignore_patterns("refunds.jsonl", ".goldtrace", "baselines")
    shutil.copytree(ROOT / "examples/refund_agent", folder, ignore=leftovers)
    monkeypatch.chdir(folder)
    monkeypatch.delenv("REFUND_MODEL", raising=False)
    printed = []

    def run(line):
        if line.startswith("git "):
            subprocess.run([*GIT, *shlex.split(line)[1:]], check=True)
            return
        printed.append(shell.run(line, server.url))
        server.settle()

    for block in TUTORIAL.blocks:
        if block.language == "sh":
            shell.take_up(block, SETUPS[TUTORIAL.name].parsed, run)
        elif block.text.startswith("+"):
            with (folder / "goldtrace.yaml").open("a") as suite:
                suite.write(block.text.removeprefix("+"))
        elif block.language == "diff":
            delete_line(folder / "policies/v1.txt", block.text)
        else:
            assert [line for line in block.text.splitlines() if line not in printed[-1]] == []

    assert "I can refund $102.00." in printed[0]
    assert "PASS  app:chat_v2 on refunds@1" in printed[-3]
    assert "frozen" in printed[-3]
    assert "BLOCK  actions" in printed[-2]
    assert len((folder / "refunds.jsonl").read_text().splitlines()) == 7
    assert "102" in (folder / "report.html").read_text(encoding="utf-8")

    # The guide to `explain` shows the whole answer.
    (shown,) = (block.text for block in Page("docs/compare.md").blocks if "@@" in block.text)
    case_id = re.compile("[0-9a-f]{16}")
    assert case_id.sub("", shown) in case_id.sub("", printed[-1])
