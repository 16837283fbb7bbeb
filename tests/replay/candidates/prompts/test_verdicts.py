"""Whole replays of prompt and model candidates, through a worker to the stand-ins."""

import pytest

from tests.replay.candidates.prompts.sending import CLIENTS, PROMPT, agent, looks_up_then_answers
from tests.replay.candidates.prompts.test_request import chat
from tests.replay.project import Project
from tests.support.providers import Fails, Says, Tokens, clients
from tests.support.providers.server import KEY


def project_of(folder, cases, candidate, **suite):
    (folder / "new.txt").write_text(PROMPT)
    rows = [case.model_dump(mode="json") | {"id": f"c{n}"} for n, case in enumerate(cases)]
    return Project(folder, "", rows, candidate=candidate, **{"repeats": 1} | suite)


def doubts(run):
    """Latency is left aside, since the recordings were not made in a worker."""
    return [r.explanation for r in run.rules if r.verdict != "pass" and r.name != "latency"]


def test_a_new_prompt_passes_on_each_api_with_that_vendors_key(
    tmp_path, provider, record, monkeypatch
):
    provider.script = looks_up_then_answers
    cases = [record(agent(client)) for client in CLIENTS]
    for case in cases:
        for call in case.recorded.tool_calls:
            call.writes = True  # The default `actions` would miss these.
    for vendor in ("OPENAI", "ANTHROPIC", "GEMINI"):
        monkeypatch.setenv(f"{vendor}_API_KEY", f"key-of-{vendor}")
    provider.asked.clear()
    run = project_of(tmp_path, cases, {"prompt": "new.txt"}).replay()
    assert (doubts(run), list(run.evaluators)) == ([], ["golden"])
    assert all(attempt.recording.cost_usd for attempt in run.draws)
    headers = {asked.api: str(asked.headers) for asked in provider.asked}
    assert headers.keys() == {clients.CLIENTS[client].api for client in CLIENTS}
    assert f"AWS4-HMAC-SHA256 Credential={KEY}/" in headers["converse"]
    owners = {"messages": ["ANTHROPIC"], "generate_content": ["GEMINI"], "converse": []}
    for api, sent in headers.items():
        seen = [name for name in ("OPENAI", "ANTHROPIC", "GEMINI") if f"key-of-{name}" in sent]
        assert seen == owners.get(api, ["OPENAI"])
    assert "key-of-" not in run.model_dump_json()


def test_a_reasoning_model_is_scored_and_the_report_says_what_changed(tmp_path, provider, record):
    cases = [record(chat(max_tokens=50, temperature=0))]
    provider.script = lambda _: Says("Hello", tokens=Tokens(thinking=60))
    run = project_of(tmp_path, cases, {"model": "gpt-5-mini"}).replay()
    assert doubts(run) == []
    assert any("For gpt-5-mini, `temperature` was left out" in note for note in run.notes)


@pytest.mark.parametrize(
    ("settings", "caps", "said"), [({}, [50, 20_050], "Hello"), ({"max_tokens": 55}, [55], None)]
)
def test_an_unknown_model_that_thinks_past_the_cap_gets_room_unless_the_suite_set_it(
    tmp_path, provider, record, settings, caps, said
):
    cases = [record(chat(max_tokens=50))]
    provider.script = lambda _: Says("Hello", tokens=Tokens(thinking=60))
    provider.asked.clear()
    run = project_of(tmp_path, cases, {"model": "newest", "settings": settings}).replay()
    assert list(dict.fromkeys(asked.cap for asked in provider.asked)) == caps
    assert {each.recording.output for each in run.draws if each.arm == "candidate"} == {said}
    assert any("room for thinking" in note for note in run.notes) == bool(said)


def test_a_setting_that_an_unknown_model_refuses_is_dropped(tmp_path, provider, record):
    cases = [record(chat(temperature=0, seed=1))]
    refusal = Fails("bad_request", "`temperature` is deprecated for this model.")
    provider.script = lambda asked: refusal if "temperature" in asked.body else "Hello"
    run = project_of(tmp_path, cases, {"model": "newest"}, evaluators={"g": {"type": "equals"}})
    run = run.replay()
    assert [each.status for each in run.draws if each.arm == "candidate"] == ["ok"]
    assert "For newest, `temperature` was left out." in run.notes
    assert provider.asked[-1].body["seed"] == 1


@pytest.mark.parametrize(
    "failure",
    [
        Fails("bad_request", "No such thing."),
        pytest.param(Fails("balance"), marks=pytest.mark.long),
    ],
)
def test_a_refused_request_is_undecided_and_never_a_block(tmp_path, provider, record, failure):
    provider.script = looks_up_then_answers
    cases = [record(agent(client)) for client in CLIENTS]
    provider.script = lambda _: failure
    run = project_of(tmp_path, cases, {"prompt": "new.txt"}).replay()
    assert (run.verdict, run.undecided) == ("warn", True)
    words = "No such thing." if failure.how == "bad_request" else "balance"
    assert all(words in each.recording.error for each in run.draws if each.arm == "candidate")
