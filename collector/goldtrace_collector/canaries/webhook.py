"""The job that tells GOLDTRACE_CANARY_WEBHOOK of each transition."""

import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import httpx2

from goldtrace_collector.canaries.canary_ledger import Canaries, Canary
from goldtrace_collector.log.ledger import Decision, Stamp, View
from goldtrace_collector.services import Services
from goldtrace_schemas.errors import ConflictError

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10
RETRY_AFTER = timedelta(seconds=30)
# Also keeps a newly set webhook from being told the whole history.
_GIVE_UP_AFTER = timedelta(minutes=15)


class CallClaimed(Decision):
    kind = "canary.call_claimed.v1"
    event: str
    attempt: int


class CallAnswered(Decision):
    kind = "canary.call_answered.v1"
    event: str


class Calls(View):
    """Of several servers, the one whose claim is first in the log makes the call."""

    decisions = (CallClaimed, CallAnswered)

    def __init__(self) -> None:
        self.claims: dict[str, list[datetime]] = {}
        self.answered: set[str] = set()

    def apply(self, decision: Decision, stamp: Stamp) -> None:
        if isinstance(decision, CallAnswered):
            self.answered.add(decision.event)
        elif isinstance(decision, CallClaimed):
            claims = self.claims.setdefault(decision.event, [])
            if decision.attempt != len(claims):
                raise ConflictError("Another server is making this call.")
            claims.append(stamp.at)


def call_webhook(services: Services) -> None:
    if services.settings.canary_webhook is None:
        return
    for project in services.ledger.projects():
        with services.ledger.reading(project, Canaries, max_age=1) as view:
            canaries = list(view.by_id.values())
        for canary in canaries:
            for step, transition in enumerate(canary.transitions):
                if datetime.now(UTC) - transition.at < _GIVE_UP_AFTER:
                    with suppress(ConflictError):
                        _call_if_due(services, project, canary, step)


def _call_if_due(services: Services, project: str, canary: Canary, step: int) -> None:
    event = f"{canary.started.id}-{step}"
    with services.ledger.reading(project, Calls, max_age=1) as calls:
        claims = list(calls.claims.get(event, []))
        if event in calls.answered or (claims and datetime.now(UTC) - claims[-1] < RETRY_AFTER):
            return
    services.ledger.decide(project, Calls, CallClaimed(event=event, attempt=len(claims)), "watcher")
    name, transition = canary.started.name, canary.transitions[step]
    text = f"Canary {name} is {transition.state.replace('_', ' ')}, at {transition.share:.0%}."
    body = {"id": event, "project": project, "name": name, "version": canary.version, "text": text}
    try:
        httpx2.post(
            str(services.settings.canary_webhook),
            json=body | transition.model_dump(mode="json"),
            timeout=_TIMEOUT_SECONDS,
        ).raise_for_status()
    except httpx2.HTTPError as error:
        # The error's own text holds the URL, which is often a secret.
        logger.warning("The canary webhook failed (%s); it will be retried.", type(error).__name__)
        return
    services.ledger.decide(project, Calls, CallAnswered(event=event), "watcher")
