import shutil
import socket
import tempfile
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from goldtrace_schemas.errors import GoldtraceError
from tests.replay.harness import listening, opened, output, run_all, run_one, write
from tests.support.requirements import missing
from tests.support.server import wait_until

APP = """
    import asyncio, http.client, os, socket, subprocess, sys, threading, urllib.request
    from contextlib import suppress

    def fetch(url, proxy=None):
        # Not build_opener, which from Python 3.13 takes long to load certificates.
        opener = urllib.request.OpenerDirector()
        opener.add_handler(urllib.request.ProxyHandler({"http": proxy} if proxy else {}))
        opener.add_handler(urllib.request.HTTPHandler())
        opener.open(url, b"x").read()

    async def fetch_async(url):
        import httpx2
        async with httpx2.AsyncClient(trust_env=False) as client:
            await client.post(url)

    def run(code, address=""):
        host, _, port = address.partition(":")
        names = {"url": f"http://{address}/", "host": host, "port": int(port or 0)}
        with suppress(Exception):
            exec(code, globals() | names | {"address": address})
        return "carried on"
"""
WAYS = [
    "fetch(url)",
    "import requests; s = requests.Session(); s.trust_env = False; s.post(url)",
    "import httpx2; httpx2.post(url, trust_env=False)",
    "asyncio.run(fetch_async(url))",
    "c = http.client.HTTPConnection('localhost', port); c.request('POST', '/'); c.getresponse()",
    "threading.Thread(target=fetch, args=[url]).run()",
    "subprocess.run([sys.executable, '-c', f'import app; app.fetch({url!r})'])",
    "subprocess.run(['curl', '-s', '--noproxy', '*', '-d', 'x', url])",
    "os.system(f'cd . && A=1 curl -s --noproxy localhost,{host} {url} | cat')",
]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("connections"), {"app.py": APP})
    with ExitStack() as stack:
        refused, allowed, proxy = (stack.enter_context(listening()) for _ in range(3))
        sockets = stack.enter_context(tempfile.TemporaryDirectory())
        allow_hosts = [allowed.address, f"{sockets}/allowed"]
        executor = stack.enter_context(opened(folder, allow_hosts=allow_hosts))
        yield SimpleNamespace(**locals())


def attempt(world, code, address=""):
    if "curl" in code and not shutil.which("curl"):
        missing("curl is not installed")
    return run_one(world.executor, {"code": code, "address": address})


@pytest.mark.parametrize("code", WAYS)
def test_a_connection_is_refused_and_counts_even_when_caught(world, code):
    outcome = attempt(world, code, world.refused.address)
    assert world.refused.hits == []
    assert outcome.status == "fault"
    assert f':{world.refused.server_port}"]` to the suite' in outcome.recording.error


@pytest.mark.parametrize("code", WAYS)
def test_an_allowed_host_is_reached(world, code):
    world.allowed.hits.clear()
    outcome = attempt(world, code, world.allowed.address)
    assert output(outcome) == "carried on"
    assert world.allowed.hits == ["/"]
    assert outcome.recording.cost_usd is None


def test_a_proxy_carries_only_what_is_allowed(world):
    code = f"fetch(url, {world.proxy.url!r})"
    assert attempt(world, code, world.refused.address).status == "fault"
    output(attempt(world, code, world.allowed.address))
    assert world.proxy.hits == [f"{world.allowed.url}/"]


def test_a_datagram_is_refused(world):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        code = "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', (host, port))"
        assert attempt(world, code, f"127.0.0.1:{server.getsockname()[1]}").status == "fault"
        with pytest.raises(BlockingIOError):
            server.recv(1, socket.MSG_DONTWAIT)


@pytest.mark.parametrize(("name", "status"), [("refused", "fault"), ("allowed", "ok")])
def test_a_unix_socket_needs_listing(world, name, status):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path := f"{world.sockets}/{name}")
        server.listen()
        assert attempt(world, f"socket.socket(socket.AF_UNIX).connect({path!r})").status == status


def test_a_name_is_refused_before_it_is_looked_up(world):
    # With this flag no resolver is asked, even if the guard fails.
    code = "socket.getaddrinfo('crm.invalid', 443, flags=socket.AI_NUMERICHOST)"
    assert '`allow_hosts: ["crm.invalid:443"]`' in attempt(world, code).recording.error


def test_a_refusal_spoils_only_its_own_case(world):
    world.allowed.hits.clear()
    inputs = [
        {"code": "threading.Thread(target=fetch, args=[url]).start()", "address": server.address}
        for server in [world.allowed, world.refused] * 3
    ]
    assert [each.status for each in run_all(world.executor, inputs)] == ["ok", "fault"] * 3
    wait_until(lambda: len(world.allowed.hits) >= 3, "the allowed requests")


def test_the_apps_own_exporters_deliver_nothing_even_to_an_allowed_host(world):
    code = """
import goldtrace
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

os.environ["GOLDTRACE_URL"] = url
goldtrace.init()
goldtrace.feedback(goldtrace.workflow(lambda: goldtrace.current_trace_id())(), score=1.0)
goldtrace.flush()
traces = TracerProvider()
traces.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(url)))
usage = {"gen_ai.usage.input_tokens": 70, "gen_ai.usage.output_tokens": 9}
model = __import__("enum").StrEnum("Model", {"MINI": "gpt-4o-mini"}).MINI
chat = {"gen_ai.operation.name": "chat", "gen_ai.request.model": model, **usage}
traces.get_tracer("app").start_span("chat", attributes=chat).end()
metrics = MeterProvider([PeriodicExportingMetricReader(OTLPMetricExporter(url))])
metrics.get_meter("app").create_counter("requests").add(1)
traces.shutdown()
metrics.shutdown()
"""
    world.allowed.hits.clear()
    outcome = attempt(world, code, world.allowed.address)
    assert outcome.status == "ok"
    assert world.allowed.hits == []
    assert outcome.recording.usage.input_tokens == 70
    assert outcome.recording.cost_usd > 0


def test_a_connection_on_import_stops_the_run(world, tmp_path):
    write(tmp_path, {"app.py": f"{APP}\n    run('fetch(url)', {world.refused.address!r})"})
    with pytest.raises(GoldtraceError, match=r"being imported.*allow_hosts"), opened(tmp_path):
        pass
    assert world.refused.hits == []
