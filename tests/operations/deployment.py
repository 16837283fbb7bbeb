"""Goldtrace as it runs in production: each role a process, on Kafka and a ClickHouse server."""

from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from tests.operations.link import Link
from tests.support.requirements import free_port
from tests.support.server import Server


def as_env(settings):
    return {f"GOLDTRACE_{name.upper()}": str(value) for name, value in settings.items()}


@dataclass
class Deployment:
    receiver: Server
    projector: Server
    api: Server
    # Between the projector and the store.
    link: Link
    expected: dict = field(default_factory=dict)


def role(name, folder, settings):
    port = free_port()
    return Server(folder / f"{name}-{port}", "--role", name, env=as_env(settings), port=port)


@contextmanager
def started(*servers):
    """All at once, so that they race to create the topics and tables."""
    with ExitStack() as stack:
        for server in servers:
            stack.callback(server.launch().kill)
        for server in servers:
            stack.callback(server.wait_until_listening().http.close)
        yield servers


@contextmanager
def deployed(folder, settings):
    url = urlsplit(settings["clickhouse"])
    with closing(Link(url.hostname, url.port)) as link:
        login, at, _ = url.netloc.rpartition("@")
        relayed = url._replace(netloc=f"{login}{at}127.0.0.1:{link.port}").geturl()
        with started(
            role("receiver", folder, settings),
            role("projector", folder, settings | {"clickhouse": relayed}),
            role("api", folder, settings),
        ) as servers:
            yield Deployment(*servers, link)
