"""Runs the roles of one `goldtrace serve` process, and drains them when told to stop."""

import logging
import os
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import uvicorn

from goldtrace_collector.app import create_app
from goldtrace_collector.home_lock import announced_url
from goldtrace_collector.ingest.admission import ANSWER_SECONDS
from goldtrace_collector.ingest.projector import PROJECTED_STREAMS
from goldtrace_collector.log.base import DamagedError
from goldtrace_collector.memory import collect_garbage_rarely, reuse_freed_memory
from goldtrace_collector.operations.jobs import JOBS
from goldtrace_collector.services import Services, open_services
from goldtrace_collector.settings import DEFAULT_PORT, Role, Settings
from goldtrace_collector.store.abandoned import SCRATCH_FOLDER, remove_backups
from goldtrace_schemas.access import OWNER_KEY_FILE, is_loopback
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.home import SERVER_URL_FILE, make_home

logger = logging.getLogger(__name__)

DEFAULT_GRPC_PORT = 4317
_DRAIN_SECONDS = 10


def serve(settings: Settings, on_ready: Callable[[str, str | None], None]) -> None:
    """Blocks until SIGTERM or SIGINT. `on_ready` gets the HTTP URL and the gRPC address."""
    # A command holds the home for a moment, but a server that holds it will not let go.
    patience = 1 if announced_url(settings.home) else 30
    reuse_freed_memory()
    with ExitStack() as stack:
        services = stack.enter_context(open_services(settings, patience))
        _require_keys_beyond_loopback(services)
        _require_keys_as_before(services)
        if settings.needs_home:
            stack.enter_context(_scratch_in(settings.home))
            remove_backups(settings.home)
        if settings.plays(Role.RECEIVER):
            _prepare_redaction(services)
        listener = stack.enter_context(_listen(settings))
        url = f"http://{_address(settings.host, listener.getsockname()[1])}"
        http = _http_server(services)
        _stop_on_signals(http)
        if settings.plays(Role.PROJECTOR):
            stack.enter_context(_projecting(services))
        grpc_address = _start_grpc(services, stack)
        if settings.plays(Role.API):
            stack.enter_context(_announcing(settings.home, url, services.keys.owner_key))
        collect_garbage_rarely()
        on_ready(url, grpc_address)
        http.run([listener])


def _require_keys_beyond_loopback(services: Services) -> None:
    """Keys never go off again, so it is enough to ask now."""
    host, keys = services.settings.host, services.keys.current()
    if not is_loopback(host) and not keys.result().required:
        raise GoldtraceError(
            f"Without keys, anyone who could reach {host} could read every trace. Make one first, "
            "with `goldtrace keys create --scope ingest --scope write`, or use --host 127.0.0.1."
        )


def _require_keys_as_before(services: Services) -> None:
    if services.settings.role is Role.RECEIVER:
        try:
            services.marks.check()
        except DamagedError:
            raise
        except GoldtraceError:
            return  # A receiver starts while the store is down.
    services.marks.require_keys_as_before()


@contextmanager
def _scratch_in(home: Path) -> Iterator[None]:
    """Inserts pass through temporary files. In the home, those that a kill leaves can be found."""
    before = tempfile.tempdir
    (home / SCRATCH_FOLDER).mkdir(exist_ok=True)
    tempfile.tempdir = str((home / SCRATCH_FOLDER).resolve())
    try:
        yield
    finally:
        tempfile.tempdir = before


def _prepare_redaction(services: Services) -> None:
    """Faulty rules must stop the server now, rather than fail its first request."""
    services.intake.redactor()
    if not services.settings.needs_home and not os.environ.get("GOLDTRACE_REDACT_KEY"):
        logger.warning(
            "Give every receiver the same GOLDTRACE_REDACT_KEY, or each will replace one value "
            "with a different stand-in."
        )


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise _port_refused(_address(settings.host, settings.port), "--port") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _http_server(services: Services) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(services),
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        # Longer than exporters keep an idle connection, so that it is they who close it.
        timeout_keep_alive=120,
        timeout_graceful_shutdown=ANSWER_SECONDS + 1,
    )
    return uvicorn.Server(config)


def _stop_on_signals(http: uvicorn.Server) -> None:
    """Uvicorn raises the signal again when it is done, which must not cut the drain short."""
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(http, "should_exit", True))


def _start_grpc(services: Services, stack: ExitStack) -> str | None:
    settings = services.settings
    asked_for = settings.grpc_port is not None
    beside_default_port = settings.port == DEFAULT_PORT
    if not (settings.grpc and settings.plays(Role.RECEIVER) and (asked_for or beside_default_port)):
        return None
    from goldtrace_collector.ingest.grpc import start_grpc

    port = DEFAULT_GRPC_PORT if settings.grpc_port is None else settings.grpc_port
    try:
        server, port = start_grpc(services.intake, services.keys, _address(settings.host, port))
    except RuntimeError as error:
        refusal = _port_refused(_address(settings.host, port), "--grpc-port")
        if asked_for:
            raise refusal from error
        logger.warning("OTLP/gRPC is off. %s", refusal)
        return None
    stack.callback(lambda: server.stop(ANSWER_SECONDS).wait())
    return _address(settings.host, port)


@contextmanager
def _projecting(services: Services) -> Iterator[None]:
    stopping = threading.Event()
    work = [partial(services.projector.run, stream) for stream in PROJECTED_STREAMS]
    work += [partial(job.run, services) for job in JOBS]
    threads = [threading.Thread(target=run, args=[stopping], daemon=True) for run in work]
    for thread in threads:
        thread.start()
    try:
        yield
        if services.settings.needs_home:
            _drain(services, stopping)
    finally:
        stopping.set()
        deadline = time.monotonic() + _DRAIN_SECONDS
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))


def _drain(services: Services, stopping: threading.Event) -> None:
    """No other process will project this home. What is left over waits in the log."""
    deadline = time.monotonic() + _DRAIN_SECONDS
    with suppress(GoldtraceError):
        while time.monotonic() < deadline and not services.projector.problems:
            if not any(services.log.lag(stream) for stream in PROJECTED_STREAMS):
                return
            stopping.wait(0.05)


@contextmanager
def _announcing(home: Path, url: str, owner_key: str) -> Iterator[None]:
    url = url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
    files = {home / OWNER_KEY_FILE: owner_key, home / SERVER_URL_FILE: url}
    try:
        make_home(home)
        for file, text in files.items():
            # A temporary file is made so that no other user can read it.
            with tempfile.NamedTemporaryFile("w", dir=home, delete=False) as draft:
                draft.write(text)
            Path(draft.name).replace(file)
    except OSError as error:
        logger.warning("Commands will need GOLDTRACE_URL to find this server: %s", error)
    try:
        yield
    finally:
        if announced_url(home) == url:
            for file in files:
                file.unlink(missing_ok=True)


def _port_refused(address: str, option: str) -> GoldtraceError:
    return GoldtraceError(
        f"Cannot listen on {address}: it is in use, or not allowed. "
        f"Stop what holds it, or choose another {option}."
    )


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
