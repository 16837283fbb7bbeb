import socket
import subprocess
import sys
import textwrap
import threading
import time

import pytest
from opentelemetry import trace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import goldtrace
from goldtrace import _sender
from goldtrace._setup import Stats
from goldtrace_traces.reading import read_trace


@goldtrace.workflow
def echo(text="a"):
    return goldtrace.current_trace_id()


@pytest.fixture
def nobody_listening(monkeypatch):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        monkeypatch.setenv("GOLDTRACE_URL", f"http://127.0.0.1:{reserved.getsockname()[1]}")
        yield


def run_app(source):
    app = "import goldtrace\necho = goldtrace.workflow(lambda text: text)\n"
    done = subprocess.run(
        [sys.executable, "-c", app + textwrap.dedent(source)],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done


def test_spans_and_feedback_arrive_with_the_callers_credentials(receiver, monkeypatch):
    monkeypatch.setenv("GOLDTRACE_API_KEY", "the-key")
    goldtrace.init(project="sales")
    goldtrace.feedback(echo("\ud83d\x00 好"), score=False, comment="wrong \ud83d")
    assert goldtrace.flush(60)
    assert goldtrace.stats() == Stats(sent=2)
    read = read_trace(receiver.spans)
    assert read.input[1:] == "\x00 好"
    assert [(given.score, given.comment) for given in read.feedback] == [(0, "wrong \\ud83d")]
    assert {(sent["Authorization"], sent["Goldtrace-Project"]) for sent in receiver.headers} == {
        ("Bearer the-key", "sales")
    }


@pytest.mark.parametrize(("trace_id", "score"), [(None, 1), ("a" * 32, 5), ("a" * 32, None)])
def test_bad_feedback_is_counted_and_not_raised(receiver, trace_id, score):
    goldtrace.init()
    goldtrace.feedback(trace_id, score)
    assert goldtrace.stats() == Stats(dropped=1)


@pytest.mark.parametrize("status", [429, 502, 503, 504])
def test_a_busy_collector_is_tried_again(receiver, monkeypatch, status):
    monkeypatch.setattr(_sender, "FIRST_RETRY_SECONDS", 0.001)
    replies = [None, (status, {"Retry-After": "Thu, 01 Jan 2015 00:00:00 GMT"}, b"")]
    receiver.script = lambda spans: replies.pop()
    goldtrace.init()
    echo()
    assert goldtrace.flush(60)
    assert len(receiver.spans) == 1


def test_retry_after_is_honoured_even_by_a_flush(receiver):
    times = []

    def busy_once(spans):
        times.append(time.monotonic())
        return (429, {"Retry-After": 1}, b"") if len(times) == 1 else None

    receiver.script = busy_once
    goldtrace.init()
    echo()
    assert goldtrace.flush(60)
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize("status", [400, 401, 413, 500])
def test_a_refusal_is_counted_and_not_tried_again(receiver, caplog, status):
    receiver.script = lambda spans: (status, {}, b"")
    goldtrace.init()
    echo()
    assert not goldtrace.flush(60)
    assert (goldtrace.stats(), len(receiver.headers)) == (Stats(dropped=1), 1)
    assert str(status) in caplog.text


def test_a_batch_too_large_is_split_and_rejected_spans_are_counted(receiver):
    partial = ExportTraceServiceResponse(partial_success={"rejected_spans": 1}).SerializeToString()

    def one_at_a_time(spans):
        if len(spans) > 1:
            return 413, {}, b""
        return (200, {}, partial) if read_trace(spans).input == "bad" else None

    receiver.script = one_at_a_time
    goldtrace.init()
    for text in ("a", "bad", "c"):
        echo(text)
    goldtrace.flush(60)
    assert goldtrace.stats() == Stats(sent=2, dropped=1)


@pytest.mark.parametrize(("limit", "value"), [("MAX_QUEUED", 3), ("MAX_QUEUED_BYTES", 350_000)])
def test_a_stalled_collector_costs_bounded_memory_and_no_waiting(
    receiver, monkeypatch, limit, value
):
    monkeypatch.setattr(_sender, limit, value)
    recovered = threading.Event()
    receiver.script = lambda spans: recovered.wait(60) and None
    goldtrace.init()
    for _ in range(10):
        echo("x" * 100_000)
        assert not goldtrace.flush(0)
    assert goldtrace.stats() == Stats(dropped=7, queued=3)
    recovered.set()
    assert goldtrace.flush(60)
    assert goldtrace.stats() == Stats(sent=3, dropped=7)


def test_an_absent_collector_is_given_up_on_in_the_end(nobody_listening, monkeypatch, caplog):
    monkeypatch.setattr(_sender, "GIVE_UP_SECONDS", 0.3)
    goldtrace.init()
    echo()
    assert not goldtrace.flush(60)
    assert goldtrace.stats() == Stats(dropped=1)
    assert "correct GOLDTRACE_URL" in caplog.text


@pytest.mark.parametrize("settings", [{"url": "localhost:1"}, {"redact": {"patterns": ["("]}}])
def test_a_bad_setting_turns_tracing_off(receiver, caplog, settings):
    goldtrace.init()
    goldtrace.init(**settings)
    assert echo() is None
    assert "not tracing" in caplog.text


@pytest.mark.parametrize("variable", ["GOLDTRACE_DISABLED", "GOLDTRACE_REPLAY"])
def test_init_can_be_switched_off(receiver, monkeypatch, variable):
    monkeypatch.setenv(variable, "1")
    goldtrace.init()
    assert echo() is None


def test_local_capture_outranks_init(receiver, spans):
    goldtrace.init()
    goldtrace.feedback(echo(), 1)
    assert goldtrace.flush(60)
    assert (len(spans), receiver.headers) == (1, [])


def test_redaction_runs_before_anything_leaves(receiver):
    goldtrace.init(redact={"emails": True})
    goldtrace.feedback(echo("ana@acme.vn, 4111 1111 1111 1111"), 0, "says ana@acme.vn")
    assert goldtrace.flush(60)
    read = read_trace(receiver.spans)
    assert "ana@" not in repr(receiver.spans)
    assert "1111 1111" not in read.input
    assert read.feedback[0].comment.removeprefix("says ") in read.input


@pytest.fixture
def app_tracing():
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("app")

    @goldtrace.workflow
    def qualify(text):
        with tracer.start_as_current_span("query"):
            return echo()

    def handle_request():
        with tracer.start_as_current_span("request"):
            qualify("a long prompt")
        assert goldtrace.flush(60)
        return {span.name: span for span in exporter.get_finished_spans()}

    return provider, handle_request


def test_the_apps_own_tracing_and_its_settings_are_kept_apart(app_tracing, receiver, monkeypatch):
    for name, value in {
        "OTEL_SDK_DISABLED": "true",
        "OTEL_TRACES_SAMPLER": "always_off",
        "OTEL_ATTRIBUTE_COUNT_LIMIT": "1",
        "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "2",
        "OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT": "2",
        "OTEL_SPAN_LINK_COUNT_LIMIT": "0",
        "OTEL_RESOURCE_ATTRIBUTES": "team=apm",
        "OTEL_EXPORTER_OTLP_HEADERS": "x-apm-key=private",
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"{receiver.url}/apm",
    }.items():
        monkeypatch.setenv(name, value)
    global_provider = trace.get_tracer_provider()
    goldtrace.init()
    theirs = app_tracing[1]()
    assert trace.get_tracer_provider() is global_provider
    assert set(theirs) == {"request", "query"}
    assert theirs["query"].parent.span_id == theirs["request"].context.span_id
    _, root = receiver.spans
    assert (root.parent_span_id, read_trace(receiver.spans).input) == ("", "a long prompt")
    assert int(root.links[0]["span_id"], 16) == theirs["request"].context.span_id
    assert "team" not in root.resource
    assert "x-apm-key" not in receiver.headers[0]


def test_a_shared_provider_sees_our_spans_and_we_see_those_inside_a_workflow(app_tracing, receiver):
    provider, handle_request = app_tracing
    goldtrace.init(tracer_provider=provider, project="first")
    goldtrace.init(tracer_provider=provider, project="second")
    assert set(handle_request()) == {"request", "qualify", "query", "echo"}
    ours = {span.name: span for span in receiver.spans}
    assert len(receiver.spans) == 3
    assert ours["echo"].parent_span_id == ours["query"].span_id
    assert ours["query"].parent_span_id == ours["qualify"].span_id
    assert read_trace(receiver.spans).complete


def test_exit_and_forks_send_every_span_once(receiver):
    run_app("""
        import multiprocessing, os, sys
        goldtrace.init()
        echo("connected")
        goldtrace.flush(60)
        echo("queued before the fork")
        if not (child := os.fork()):
            echo("forked")
            sys.exit()
        os.waitpid(child, 0)
        worker = multiprocessing.get_context("fork").Process(target=echo, args=("worker",))
        worker.start()
        worker.join()
        echo("last")
    """)
    assert sorted(read_trace([span]).input for span in receiver.spans) == [
        *("connected", "forked", "last", "queued before the fork", "worker")
    ]
    assert len({span.trace_id for span in receiver.spans}) == 5


@pytest.mark.parametrize(("scheme", "loads"), [("http", []), ("https", ["MainThread"])])
def test_no_background_thread_loads_certificates(nobody_listening, scheme, loads):
    """One that does so as the app exits crashes the process."""
    done = run_app(f"""
        import logging, os, ssl, threading
        loads, refreshed = [], threading.Event()
        ssl.SSLContext.load_verify_locations = ssl.SSLContext.load_default_certs = (
            lambda *_, **__: loads.append(threading.current_thread().name)
        )
        logging.getLogger("goldtrace").addFilter(
            lambda record: "refresh a rollout" in record.getMessage() and refreshed.set()
        )
        goldtrace.init(os.environ["GOLDTRACE_URL"].replace("http", "{scheme}"))
        rollout = goldtrace.Rollout("lead", baseline=echo, candidate=echo)
        assert refreshed.wait(60)
        print(loads)
    """)
    assert done.stdout.strip() == str(loads)


def test_no_background_thread_imports_a_module(receiver):
    """A child that is forked meanwhile would get half of it."""
    done = run_app("""
        import logging, sys, threading
        imported, refreshed = [], threading.Event()
        sys.addaudithook(
            lambda event, details: event == "import"
            and threading.current_thread().name.startswith("goldtrace-")
            and imported.append(details[0])
        )
        logging.getLogger("goldtrace").addFilter(
            lambda record: "refresh a rollout" in record.getMessage() and refreshed.set()
        )
        goldtrace.init(redact={"emails": True})
        rollout = goldtrace.Rollout("lead", baseline=echo, candidate=echo)
        rollout("a@example.com")
        assert goldtrace.flush(60) and refreshed.wait(60)
        print(imported)
    """)
    assert done.stdout.strip() == "[]"


def test_exit_waits_a_moment_for_a_rollout_s_refresh(nobody_listening):
    done = run_app("""
        import threading, time
        from goldtrace import _rollout_state
        began = threading.Event()
        def slow_refresh(state):
            began.set()
            time.sleep(0.5)
            print("refreshed")
        _rollout_state.RolloutState.refresh = slow_refresh
        _rollout_state._EXIT_SECONDS = 60
        rollout = goldtrace.Rollout("lead", baseline=echo, candidate=echo)
        began.wait()
    """)
    assert "refreshed" in done.stdout


def test_exit_does_not_wait_for_a_stalled_collector(receiver):
    exited = threading.Event()
    receiver.script = lambda spans: exited.wait(200) and None
    done = run_app("""
        from goldtrace import _sender, _transport
        _sender.EXIT_SECONDS, _transport.TIMEOUT = 0.1, None
        goldtrace.init()
        echo("a")
    """)
    exited.set()
    assert "did not deliver 1 spans" in done.stderr


def test_exit_does_not_wait_at_all_for_an_absent_collector(nobody_listening):
    done = run_app("""
        import sys
        assert not {"pydantic", "opentelemetry", "httpx2", "asyncio"} & set(sys.modules)
        from goldtrace import _sender
        _sender.EXIT_SECONDS = 1000
        goldtrace.init()
        assert not {"openai", "scipy", "chdb"} & set(sys.modules)
        echo("a")
    """)
    assert "did not deliver 1 spans" in done.stderr
