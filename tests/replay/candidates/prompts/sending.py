"""Sends a rebuilt request to the stand-in without a worker, which keeps these tests quick."""

from urllib.parse import unquote, urlsplit

from goldtrace_replay.candidates.prompts.history import Histories
from goldtrace_replay.candidates.prompts.request import build_request
from goldtrace_replay.candidates.prompts.routes import route_of
from goldtrace_replay.candidates.settings import PromptCandidate
from tests.support.providers import Call, Says, clients
from tests.support.providers.exchange import Asked

CLIENTS = ["openai", "responses", "anthropic", "google", "bedrock"]
CALLS = [Call("lookup", {"order": 7}, "call_7"), Call("lookup", {"order": 8}, "call_8")]
PROMPT = "Answer briefly."


def looks_up_then_answers(asked):
    return "Both shipped." if asked.turns[-1][0] == "tool" else Says("One moment.", CALLS)


def agent(client, **how):
    return lambda question: clients.run(client, question, lambda order: f"{order} shipped", **how)


def resent(provider, case, prompt=PROMPT, others=(), **keys):
    """Return what the stand-in was asked, once it has accepted it, and the changes made."""
    spec = PromptCandidate.model_validate(keys)
    call = Histories([case, *others]).whole(case.recorded.llm_calls[-1], case)
    route = route_of(call, spec)
    body, changes = build_request(call, route, prompt, spec.given_settings)
    asked = Asked("POST", unquote(urlsplit(route.url).path), {}, body)
    assert provider.answer(asked).status == 200, asked.refusal
    assert asked.api == route.api
    return asked, changes


def as_release_one(case):
    """Keep only what release 0.1, and most other instrumentation, records of each call."""
    case = case.model_copy(deep=True)
    for call in case.recorded.llm_calls:
        call.api = call.wire = call.response_id = None
    return case
