"""Follows the model switch of docs/compare.md in a copy of the example that it is about."""

import runpy
import shutil

import pytest

from tests.docs import shell
from tests.docs.pages import ROOT, Page
from tests.support.model_server import ModelServer, RawReply, completion


@pytest.mark.long
def test_the_cheapest_model_that_works_is_recommended(server, project, tmp_path, monkeypatch):
    folder = tmp_path / "lead"
    leftovers = shutil.ignore_patterns("crm.jsonl", ".goldtrace", "baselines")
    shutil.copytree(ROOT / "examples/lead_qualification", folder, ignore=leftovers)
    monkeypatch.chdir(folder)
    with (folder / "goldtrace.yaml").open("a") as suite:
        suite.write("repeats: 1\n")
    answer = runpy.run_path("stand_in_model.py")["answer"]

    def stand_in(request):
        """It answers for every model, and as the smallest it ignores the prompt's examples."""
        *earlier, lead = (message["content"] for message in request["messages"])
        prompt = earlier[0] if request["model"] == "gpt-4.1-nano" else "\n".join(earlier)
        return RawReply(200, completion(answer(prompt, lead), request["model"]))

    (switch,) = (block for block in Page("docs/compare.md").blocks if "LEAD_MODEL" in block.text)
    with ModelServer(stand_in) as models:
        monkeypatch.setenv("OPENAI_BASE_URL", models.base_url)
        *_, printed = shell.take_up(switch, {}, lambda line: shell.run(line, server.url)).values()

    recommendation = "Recommended: LEAD_MODEL=gpt-4o-mini, the cheapest of the 2 that pass."
    assert printed.splitlines()[-1] == recommendation
    assert "BLOCK LEAD_MODEL=gpt-4.1-nano" in printed
    assert sum(request["model"] == "gpt-4.1-nano" for request in models.requests) < 40
    assert (folder / "models.html").exists()
    assert not (folder / "crm.jsonl").exists()
