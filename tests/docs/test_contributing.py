"""Adds the four examples of CONTRIBUTING.md to a copy of the source, as that page says to."""

import os
import re
import shutil
import subprocess
import sys

from goldtrace_traces.reading import READER_VERSION
from tests.docs.pages import ROOT, Page
from tests.replay.harness import write

PAGE = Page("CONTRIBUTING.md")
# For each folder, the file that lists its modules, and the name of the list.
LISTS = {
    "dialects": ("traces/goldtrace_traces/dialects/__init__.py", "MODULES"),
    "_providers": ("sdk/goldtrace/_providers/registry.py", "_MODULES"),
    "tools": ("curation/goldtrace_curation/formats/recognition.py", "_CONVERTERS"),
}

USE_THEM = """
import pathlib, goldtrace, httpx2
from goldtrace._capture import capture_locally
from goldtrace_traces.reading import READER_VERSION, read_trace
from tests.curation.files import read
from tests.evaluators.scoring import score
from tests.support.model_server import ModelServer, RawReply
from tests.traces.spans import span

for output, status in (("Yours, Acme", "pass"), ("Yours", "fail")):
    assert score("{type: ends_with, text: Acme}", output).status == status

trace = read_trace([
    span(1, None, {"acme.step": "run", "acme.given": "Hi", "acme.result": "Ho"}),
    span(2, 1, {"acme.step": "action", "acme.given": {"order": 7}, "acme.result": "sent"}),
])
assert (trace.input, trace.output, trace.tool_calls[0].arguments) == ("Hi", "Ho", {"order": 7})

spans = []
capture_locally(spans.append)
with ModelServer(lambda _: RawReply(200, {"answer": "4", "read": 5, "written": 1})) as vendor:
    @goldtrace.workflow
    def ask(question):
        body = {"model": "acme-1", "question": question}
        return httpx2.post(f"{vendor.base_url}/acme/ask", json=body, trust_env=False).json()
    ask("2+2?")
(call,) = read_trace(spans).llm_calls
said = (call.messages[0].content, call.output[0].content)
assert (call.model, said, call.usage.input_tokens) == ("acme-1", ("2+2?", "4"), 5)

(case,) = read(pathlib.Path(), "cards.csv", "Front,Back,Deck\\n2+2?,four,sums\\n").cases
assert (case.input, case.expected, case.metadata) == ("2+2?", "four", {"Deck": "sums"})
print(READER_VERSION)
"""

ACME_APP = """
import os, httpx2

def run(given):
    url, path, declare = given
    os.environ["ACME_BASE_URL"] = url if declare else ""
    body = {"model": "acme-1", "question": "2+2?"}
    return httpx2.post(url + path, json=body, trust_env=False).json()["answer"]
"""
REPLAY_IT = """
import pathlib
from tests.replay.harness import listening, opened, output, run_one

reply = b'{"answer": "4", "read": 5, "written": 1}'
with listening(reply) as vendor, listening(reply) as other, opened(pathlib.Path.cwd()) as executor:
    allowed = run_one(executor, [vendor.url, "/acme/ask", True])
    assert (output(allowed), allowed.recording.usage.input_tokens) == ("4", 5)
    for given in ([vendor.url, "/acme/refund", True], [other.url, "/acme/ask", False]):
        refused = run_one(executor, given)
        assert refused.status == "fault" and "allow_hosts" in refused.recording.error
        assert "could not be read" not in refused.model_dump_json()
    assert (vendor.hits, other.hits) == (["/acme/ask"], [])
"""


def add_example(text, source):
    """Copy the example's package, write its file, and add its one line. Return the top folder."""
    path = source / re.match(r"# (\S+\.py)", text)[1]
    top = path.relative_to(source).parts[0]
    shutil.copytree(ROOT / top, source / top)
    path.write_text(text, encoding="utf-8")
    if path.parent.name in LISTS:
        file, name = LISTS[path.parent.name]
        assert {file, name} <= set(PAGE.code_spans)
        listing = (source / file).read_text(encoding="utf-8")
        added = listing.replace(f"\n{name} = (", f'\n{name} = ("{path.stem}", ')
        (source / file).write_text(added, encoding="utf-8")
    return source / top


def run_with(folders, script, cwd):
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [*folders, ROOT]))},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done


def test_each_extension_is_one_file_and_at_most_one_line(tmp_path):
    folders = [add_example(block.text, tmp_path / "source") for block in PAGE.blocks]
    assert len(folders) == 4
    assert int(run_with(folders, USE_THEM, tmp_path).stdout) == READER_VERSION + 1


def test_replay_lets_only_the_new_providers_api_through_and_only_to_its_address(tmp_path):
    (example,) = (block.text for block in PAGE.blocks if "PROVIDER = " in block.text)
    project = write(tmp_path / "project", {"app.py": ACME_APP})
    done = run_with([add_example(example, tmp_path / "source")], REPLAY_IT, project)
    assert "could not read" not in done.stderr
