import shutil
from pathlib import Path

import pytest

from tests.support.cli import invoke_json

EXAMPLE = Path(__file__).parents[2] / "examples/lead_qualification"


@pytest.fixture(
    params=["stand-in", pytest.param("real", marks=[pytest.mark.model, pytest.mark.timeout(3600)])]
)
def model(request, monkeypatch):
    monkeypatch.delenv("LEAD_MODEL", raising=False)
    if request.param == "real":
        real = request.getfixturevalue("real_model")
        monkeypatch.setenv("LEAD_MODEL", real.name)
        monkeypatch.setenv("OPENAI_BASE_URL", real.base_url)


def test_a_prompt_without_its_examples_is_blocked(model, tmp_path, monkeypatch):
    folder = shutil.copytree(EXAMPLE, tmp_path / "app", ignore=shutil.ignore_patterns("crm.jsonl"))
    monkeypatch.chdir(folder)
    # A few of the leads, since a call can take ten seconds on a small CPU.
    leads = (folder / "leads.jsonl").read_text(encoding="utf-8").splitlines()[:12]
    (folder / "leads.jsonl").write_text("\n".join(leads), encoding="utf-8")
    options = ("--dataset", "leads.jsonl", "--repeats", "1", "--timeout", "600")
    invoke_json("baseline", "freeze", "--record", *options)
    changed = ("--candidate", "app:qualify_v3", "--baseline", "baselines/main.json")
    run = invoke_json("replay", *changed, *options, exit_code=1)

    schema = next(rule for rule in run["rules"] if rule["name"] == "schema")
    assert schema["verdict"] == "block"
    assert schema["candidate"] < 0.5 < schema["baseline"]
    assert not (folder / "crm.jsonl").exists()
