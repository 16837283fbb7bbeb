"""Callers other than the owner, and every route that they might try."""

import base64
import re
from dataclasses import dataclass, replace

from fastapi.routing import iter_route_contexts
from starlette.testclient import TestClient

from goldtrace_collector.app import create_app
from goldtrace_collector.keys.keyring import Keyring
from goldtrace_collector.log.ledger import Ledger

ORIGIN = "http://127.0.0.1:4318"

# All that answers without a key. None of it holds a project's data.
OPEN = {
    "GET /healthz",
    "GET /readyz",
    "GET /metrics",
    "GET /api/v1/openapi.json",
    "GET /static/{name}",
    "POST /api/v1/session",
    "DELETE /api/v1/session",
    "GET /api/v1/session/proof",
}
SPANNING_PROJECTS = ("/api/v1/keys", "/api/v1/rebuild", "/api/v1/dead-letters", "/api/v1/backups")


@dataclass(frozen=True)
class Route:
    method: str
    path: str

    def __str__(self):
        return f"{self.method} {self.path}"

    @property
    def needs(self):
        """What it ought to need, going by its address and not by what it declares."""
        if str(self) in OPEN:
            return None
        if self.path.startswith(SPANNING_PROJECTS):
            return "owner"
        is_otlp = re.fullmatch(r"(.*/otel)?/v1/(traces|logs|metrics)", self.path)
        if is_otlp or self.path.startswith("/api/v1/rollouts/"):
            return "ingest"
        return "read" if self.method == "GET" else "write"

    def url(self, value="1"):
        return re.sub(r"\{[^}]*\}", value, self.path)


def routes_of(app):
    return [
        Route(method, route.path)
        for route in iter_route_contexts(app.routes)
        for method in sorted((route.methods or {"GET"}) - {"HEAD"})
    ]


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def basic(user, password):
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


def make_key(collector, *scopes, project="default", **fields):
    return collector.api.post("/keys", {"project": project, "scopes": scopes, **fields})


def stranger(app, key=None):
    return TestClient(app, base_url=ORIGIN, headers=bearer(key) if key else None)


def second_process(collector):
    """An app that shares nothing but the log and the store, as another process would."""
    ledger = Ledger(collector.services.log)
    return create_app(replace(collector.services, ledger=ledger, keys=Keyring(ledger)))
