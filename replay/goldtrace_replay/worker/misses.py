"""Say why a call has no answer: which recording is nearest, what differs, and what to do."""

import json
from typing import Any

from goldtrace_replay.worker import channel, identity
from goldtrace_replay.worker.matching import Arguments, CaseCalls, words_in
from goldtrace_replay.worker.sdk import MarkedFunction

_SHOWN_CHARACTERS = 300
_SHOWN_DIFFERENCES = 3


def no_case(step: MarkedFunction) -> str:
    where = (
        "outside any case: on import, or by work that outlived its case"
        if channel.connected()
        else "in a child process, which has no recording"
    )
    return (
        f"The {step.kind} `{step.name}` was not run, because it was called {where}. "
        f"To give it a fixed result, add `tools: {{{step.name}: {{policy: stub, stub: ...}}}}`."
    )


def not_recorded(step: MarkedFunction, given: Arguments, wanted: Arguments, case: CaseCalls) -> str:
    """`given` are the arguments as passed, and `wanted` the same as they are compared."""
    called = f"`{identity.label_of(step)}` was called with {_shown(given)}"
    if not case.arguments:
        return (
            f"{called}, but the case has no recorded call of it. Record one with `goldtrace "
            f"baseline freeze --record`, or add `tools: {{{step.name}: live}}` if it only reads."
        )
    words = words_in(wanted)

    def distance(recorded: Arguments) -> tuple[int, int]:
        return len(_differing(recorded, wanted)), len(words ^ words_in(recorded))

    nearest = min(case.arguments.values(), key=distance)
    differences = "; ".join(
        f"{name} {_shown(nearest.get(name))}, not {_shown(wanted.get(name))}"
        for name in _differing(nearest, wanted)[:_SHOWN_DIFFERENCES]
    )
    return (
        f"{called}. The nearest recorded call has {differences}. Under `tools: {step.name}:`, "
        "set `on_miss: live` to run it, or `match_on` to the arguments that matter."
    )


def not_whole(step: MarkedFunction) -> str:
    return (
        f"The result of `{step.name}` was not recorded whole, so replay cannot give it. "
        "Return plain data of at most 8,000,000 characters, and record the case again."
    )


def went_online(step: MarkedFunction, address: str) -> str:
    return (
        f"`{step.name}` needed no connection when it was tried, so it ran for real, but this call "
        f"tried to reach {address}. Add `tools: {{{step.name}: recorded}}`, or make it `live` "
        "and allow that host."
    )


def _differing(recorded: Arguments, wanted: Arguments) -> list[str]:
    return [
        name
        for name in recorded | wanted
        if (name in recorded) != (name in wanted) or recorded[name] != wanted[name]
    ]


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"
