"""Follows docs/tutorial.md in a copy of the example that it is about."""

import re
import shutil

import pytest

from tests.docs import shell
from tests.docs.pages import ROOT, Page
from tests.docs.setups import SETUPS
from tests.docs.test_examples import commit_all

TUTORIAL = Page("docs/tutorial.md")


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
        printed.append(shell.run(line, server.url))
        server.settle()

    for block in TUTORIAL.blocks:
        if block.language == "sh":
            shell.take_up(block, SETUPS[TUTORIAL.name].parsed, run)
        elif block.language == "diff":
            commit_all(folder)
            delete_line(folder / "policies/v1.txt", block.text)
        else:
            assert [line for line in block.text.splitlines() if line not in printed[-1]] == []

    assert "I can refund $102.00." in printed[0]
    assert "PASS  app:chat_v2 on refunds@1" in printed[-2]
    assert "BLOCK  actions" in printed[-1]
    assert len((folder / "refunds.jsonl").read_text().splitlines()) == 7
    assert "102" in (folder / "report.html").read_text(encoding="utf-8")

    # The guide to `explain` goes on from here.
    (shown,) = (block.text for block in Page("docs/compare.md").blocks if "@@" in block.text)
    run("goldtrace explain")
    case_id = re.compile("[0-9a-f]{16}")
    assert case_id.sub("", shown) in case_id.sub("", printed[-1])
    assert len((folder / "refunds.jsonl").read_text().splitlines()) == 7
