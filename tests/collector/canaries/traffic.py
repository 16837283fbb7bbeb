"""Starting the canary `lead`, and sending it requests."""

import itertools
import random
import time

from goldtrace_collector.canaries.watcher import watch_canaries
from goldtrace_schemas import attributes as names
from goldtrace_schemas.span import Span

NUMBERS = itertools.count(1)


def start(collector, **request):
    return collector.api.post("/canaries/lead/start", {"force": True, "version": "v2"} | request)


def route(collector, version="v2", workflow="answer"):
    return collector.api.post("/rollouts/lead", {"version": version, "workflow": workflow})


def requests(canary, count, *, fails=0.0, hangs=0.0):
    """What an app sends for that many requests, when that part of the candidate's go wrong."""
    rng, spans = random.Random(count), []
    for number in itertools.islice(NUMBERS, count):
        on_candidate, luck, now = rng.random() < canary["share"], rng.random(), time.time_ns()
        marks = {
            names.ROLLOUT: "lead",
            names.ROLLOUT_ARM: "candidate" if on_candidate else "baseline",
            names.ROLLOUT_SHARE: canary["share"],
            names.ROLLOUT_CANARY: canary["id"],
        }
        trace_id = f"{number:032x}"
        began = {"start_ns": now, "attributes": marks}
        spans.append(Span(trace_id, "a" * 16, name=names.ROLLOUT_EVENT, kind="log", **began))
        if not (on_candidate and luck < hangs):
            status = "error" if on_candidate and luck < fails else "ok"
            ended = now + rng.randrange(10**6, 10**8)
            spans.append(
                Span(trace_id, "b" * 16, name="lead", end_ns=ended, status=status, **began)
            )
    return spans


def watched(collector):
    watch_canaries(collector.services)
    return collector.api.get("/canaries/lead")
