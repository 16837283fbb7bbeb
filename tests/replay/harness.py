import textwrap
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pydantic import TypeAdapter

from goldtrace_replay.candidates.opening import open_executor
from goldtrace_replay.candidates.settings import CandidateSpec, ExecutionSettings
from goldtrace_schemas.case import Case


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text).lstrip("\n"))
    return folder


def case(input, *calls, **recorded):
    if calls:
        recorded["tool_calls"] = list(calls)
    return Case(input=input, recorded=recorded or None)


def call(name, arguments=None, result=None, **more):
    return {"name": name, "arguments": arguments, "result": result, **more}


def opened(folder, spec="app:run", cases=(), candidate=None, record=False, **settings):
    """The app may really write in its folder, so that a test can see the marks that it leaves."""
    settings.setdefault("allow_paths", [str(folder)])
    adapter = TypeAdapter(CandidateSpec)
    return open_executor(
        adapter.validate_python(spec),
        ExecutionSettings.model_validate(settings),
        folder,
        cases,
        candidate=candidate and adapter.validate_python(candidate),
        record=record,
    )


def run_all(executor, cases):
    futures = [executor.submit(each if isinstance(each, Case) else case(each)) for each in cases]
    return [future.result(120) for future in futures]


def run_one(executor, input, *calls, **recorded):
    return run_all(executor, [case(input, *calls, **recorded)])[0]


def output(outcome):
    assert outcome.status == "ok", outcome.recording.error
    return outcome.recording.output


def statuses(outcomes):
    return [outcome.status for outcome in outcomes]


@contextmanager
def listening(reply=b"{}", host="127.0.0.1", tls=None):
    """A server on loopback that stands for production. `.hits` lists the paths it was sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.hits.append(self.path)
            server.authorizations.append(self.headers["Authorization"])
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((host, 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.hits, server.authorizations = [], []
        server.address = f"{host}:{server.server_port}"
        server.url = f"http://{server.address}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
