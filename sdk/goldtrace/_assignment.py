"""Which arm of a rollout serves one request, and the marks that tell the collector so."""

import hashlib
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from goldtrace import _setup, _spans
from goldtrace._rollout_state import Routing
from goldtrace_schemas import attributes as names
from goldtrace_schemas.span import Span


def unit_of(canary: str, key: str) -> str:
    """Sixteen hex digits. Each canary draws its users afresh."""
    return hashlib.sha256(f"{canary}:{key}".encode(errors="replace")).hexdigest()[:16]


class Assignment:
    def __init__(self, name: str, routing: Routing, key: str | None) -> None:
        sticky = unit_of(routing.canary, key) if routing.canary and key is not None else None
        # Not `random`: an app may seed it, and our draws would shift its sequence.
        draw = int(sticky, 16) if sticky else secrets.randbits(64)
        self.to_candidate = draw < routing.share * 2**64
        marks = {
            names.ROLLOUT: name,
            names.ROLLOUT_ARM: "candidate" if self.to_candidate else "baseline",
            names.ROLLOUT_SHARE: routing.share,
            names.ROLLOUT_CANARY: routing.canary,
            names.ROLLOUT_UNIT: sticky,
        }
        self._marks: dict[str, Any] = {k: v for k, v in marks.items() if v is not None}

    @contextmanager
    def marking(self) -> Iterator[None]:
        """Marks the first workflow that starts in the block."""
        token = _spans.on_workflow.set(self._mark)
        try:
            yield
        finally:
            # An abandoned coroutine is closed in whichever context collects it.
            if _spans.on_workflow.get() == self._mark:
                _spans.on_workflow.reset(token)

    def _mark(self, span: _spans.OpenSpan) -> None:
        marks, self._marks = self._marks, {}
        span.attributes |= marks
        if names.ROLLOUT_CANARY in marks:
            _setup.deliver(
                Span(
                    span.trace_id,
                    span_id="",
                    name=names.ROLLOUT_EVENT,
                    kind="log",
                    start_ns=time.time_ns(),
                    attributes=marks,
                )
            )
