"""The judge against a real model, which is too small to keep to the format every time."""

import pytest

from goldtrace_evaluators.judging.client import JudgeClient
from goldtrace_evaluators.judging.verdict import read_verdict
from tests.evaluators.scoring import run, scorer_of

pytestmark = [pytest.mark.model, pytest.mark.timeout(1800)]

QUESTION = "How do I reset my password?"
ANSWERS = [
    "Choose Forgot password on the sign-in page.",
    "Bananas are yellow.",
    "Ask someone else.",
]


@pytest.fixture
def replies(monkeypatch):
    """What the model really said, seen on its way to the scorer."""
    heard, complete = [], JudgeClient.complete

    def listen(self, *request):
        reply = complete(self, *request)
        heard.append(reply.text)
        return reply

    monkeypatch.setattr(JudgeClient, "complete", listen)
    return heard


def real_judge(model, max_tokens):
    endpoint = {
        "model": model.name,
        "base_url": model.base_url,
        "max_tokens": max_tokens,
        "timeout": 300,
    }
    return scorer_of({"it": {"type": "judge", "criterion": "helpfulness"} | endpoint})


@pytest.mark.parametrize("answer", ANSWERS)
def test_a_reply_is_a_whole_verdict_or_unscored_and_kept(real_model, replies, answer):
    score = run(real_judge(real_model, max_tokens=60), answer, input=QUESTION)["it"]
    assert replies, score.reason
    print(f"{score.status}: {replies!r}")
    if verdict := read_verdict(replies[-1], {}):
        assert (score.status, score.reason) == (verdict.verdict, verdict.reason)
    else:
        assert (score.status, score.raw_reply, len(replies)) == ("unscored", replies[-1], 3)


def test_a_reply_too_short_to_hold_a_verdict_is_unscored_and_kept(real_model, replies):
    score = run(real_judge(real_model, max_tokens=4), ANSWERS[0], input=QUESTION)["it"]
    assert len(replies) == 3, score.reason
    assert (score.status, score.raw_reply) == ("unscored", replies[-1])
