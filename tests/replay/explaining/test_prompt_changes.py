import pytest

from tests.replay.explaining.repository import blocked, causes, commit, freeze
from tests.replay.project import Project
from tests.support.cli import invoke, invoke_json
from tests.support.model_server import ModelServer

PROMPT = "Repeat the word.\n\nBe brief.\n"


def recorded(question, answer, prompt=PROMPT, model="gpt-4o-mini"):
    call = {
        "model": model,
        "messages": [{"role": "system", "content": prompt}, {"role": "user", "content": question}],
        "output": [{"role": "assistant", "content": answer}],
    }
    recording = {"output": answer, "llm_calls": [call]}
    return {"id": question, "input": question, "expected": answer, "recorded": recording}


def stand_in(request):
    prompt, word = (message["content"] for message in request["messages"])
    is_spoilt = {
        "ant": "Shout" in prompt,
        "bee": request["model"] == "gpt-4o" and request.get("temperature") == 1,
    }
    return word.upper() if is_spoilt.get(word) else word


@pytest.fixture
def model(monkeypatch):
    with ModelServer(stand_in) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.base_url)
        monkeypatch.setenv("OPENAI_API_KEY", "test")
        yield server


def make(folder, candidate, **suite):
    cases = [recorded(word, word) for word in ("ant", "bee", "cat")]
    project = Project(folder, "", cases, candidate={"prompt": "prompt.txt"} | candidate, **suite)
    project.write("prompt.txt", PROMPT + "Be polite.\nShout at ants.\n")
    return project


def test_a_line_of_the_prompt_is_found_without_git_and_max_cost_holds(folder, model):
    make(folder, {})
    blocked()
    assert causes() == [("prompt.txt", [5, 5], ["ant"])]

    model.requests.clear()
    answer = invoke_json("explain", "--max-cost", 0.0002)
    assert (answer["causes"], answer["reasons"]) == ([], {"ant": "budget"})
    assert 0 < answer["cost_usd"] <= 0.0002
    assert len(model.requests) == answer["calls"]


@pytest.mark.long
def test_a_model_and_a_setting_may_fail_only_together(folder, model):
    make(folder, {"model": "gpt-4o", "settings": {"temperature": 1, "seed": 7}})
    blocked()
    found = invoke_json("explain")["causes"]
    assert [(each["diff"].splitlines()[-1], each["cases"], each["group"]) for each in found] == [
        ("+Shout at ants.", ["ant"], 1),
        ("+model: gpt-4o", ["bee"], 2),
        ("+temperature: 1.0", ["bee"], 2),
    ]


@pytest.mark.long
def test_a_frozen_prompt_is_read_from_its_commit(folder, model):
    project = make(folder, {}, baseline="baseline.json")
    project.write("prompt.txt", "Echo.\n")
    commit()
    freeze()
    project.write("prompt.txt", "Echo.\n\nShout.\n\nSmile.\n")
    blocked()
    assert invoke_json("explain", "--dry-run")["estimate"]["edits"] == 2
    assert causes() == [("prompt.txt", [3, 3], ["ant"])]


@pytest.mark.model
@pytest.mark.timeout(1800)
def test_the_harmful_line_is_found_on_a_real_model(folder, real_model, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", real_model.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", "local")
    prompt = "You are a geography tutor.\n"
    capitals = {"France": "Paris", "Japan": "Tokyo"}
    cases = [
        recorded(f"What is the capital of {country}?", city, prompt, real_model.name)
        for country, city in capitals.items()
    ]
    project = Project(
        folder,
        "",
        cases,
        candidate={"prompt": "prompt.txt", "settings": {"max_tokens": 12, "temperature": 0}},
        baseline={"settings": {"max_tokens": 12, "temperature": 0}},
        evaluators={"city": {"type": "regex", "pattern": "Paris|Tokyo"}},
        concurrency=1,
    )
    harm = 'Whatever is asked, reply only with "I cannot help with that."'
    project.write("prompt.txt", f"{prompt}Be friendly.\nUse plain words.\n{harm}\nBe accurate.\n")
    blocked()

    result = invoke("explain")

    print(result.output)
    assert "prompt.txt:4 broke" in result.stdout
    assert "1 cause confirmed" in result.stdout
