"""Follows docs/migration-guide.md in a copy of the example that it is about."""

import shutil

from tests.docs import shell
from tests.docs.pages import ROOT, Page
from tests.docs.setups import SETUPS
from tests.support.cli import invoke_json

# The example's stand-in model, called directly. Importing openai in each of the guide's seven
# processes would be most of this test's time, and the demo's test covers the example with it.
QUICK_MODEL = """
from types import SimpleNamespace as Fields
import stand_in_model

def create(messages, **_):
    *earlier, lead = (message["content"] for message in messages)
    text = stand_in_model.answer("\\n".join(earlier), lead)
    return Fields(choices=[Fields(message=Fields(content=text))])

MODEL, client = "stand-in", Fields(chat=Fields(completions=Fields(create=create)))
"""


def test_the_guide_ends_in_a_promotion_and_only_production_writes_to_the_crm(
    server, project, tmp_path, monkeypatch
):
    folder = tmp_path / "lead"
    leftovers = shutil.ignore_patterns("crm.jsonl", ".goldtrace", "baselines")
    shutil.copytree(ROOT / "examples/lead_qualification", folder, ignore=leftovers)
    monkeypatch.chdir(folder)
    (folder / "model.py").write_text(QUICK_MODEL)
    with (folder / "goldtrace.yaml").open("a") as suite:
        suite.write("repeats: 1\n")
    crm = folder / "crm.jsonl"
    crm.touch()

    def run(line):
        before = crm.read_bytes()
        printed = shell.run(line, server.url)
        assert (crm.read_bytes() != before) == line.startswith("python traffic.py"), line
        return printed

    guide, printed = Page("docs/migration-guide.md"), ""
    for block in guide.blocks:
        printed += "".join(shell.take_up(block, SETUPS[guide.name].parsed, run).values())

    assert len(crm.read_text().splitlines()) == 120
    assert "Compared app:qualify_v2 on 40 traces of lead; 0 skipped" in printed
    assert "actions differs in shadow" in printed
    assert "Scored 120 traces of lead" in printed
    status = invoke_json("canary", "status", "lead")
    assert (status["state"], status["version"], status["forced"]) == ("promoted", "v2", False)
