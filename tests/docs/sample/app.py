"""The app that the manual's examples speak of. It calls no model, which keeps them quick."""

import goldtrace


@goldtrace.tool
def lookup_company(domain: str) -> dict:
    return {"size": 10}


def answer(message: str) -> dict:
    label = "Support request" if "password" in message else "Warm lead"
    return {"label": label, "score": 50, "reason": "It says so.", "nextAction": "reply"}


@goldtrace.workflow(name="lead", version="v1")
def qualify(message: str) -> dict:
    lookup_company("acme.example")
    return answer(message)


@goldtrace.workflow(name="lead", version="v2")
def qualify_v2(message: str) -> dict:
    lookup_company("acme.example")
    return answer(message.lower())


qualify_v1 = qualify
