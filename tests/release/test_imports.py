"""What starting up loads, and what the plain install may rely on."""

import re
import subprocess
import sys
from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.docs.pages import ROOT

HELP = "from goldtrace_cli.main import main; main(['--help'], standalone_mode=False)"
SLOW_TO_IMPORT = {"scipy", "numpy", "pandas", "chdb", "openai", "fastapi", "kafka", "genai_prices"}
SERVER_ONLY = {"chdb", "pandas", "pyarrow", "fastapi", "starlette", "uvicorn", "kafka-python"}
HEAVY = {"numpy", "scipy"}


@pytest.mark.parametrize(
    ("code", "package"), [("import goldtrace", "goldtrace"), (HELP, "goldtrace_cli")]
)
def test_starting_loads_nothing_slow(code, package):
    script = f"{code}\nimport sys; print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True)
    loaded = set(done.stderr.split())
    assert (done.returncode, package in loaded) == (0, True), done.stderr
    assert not loaded & SLOW_TO_IMPORT


def test_a_worker_starts_without_pydantic():
    parts = ", ".join(f"goldtrace_replay.worker.{each}" for each in ("children", "runner"))
    script = f"import sys, {parts}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-P", "-c", script], text=True).split()
    assert "goldtrace" in loaded
    assert "pydantic" not in loaded


def pulled_in(extra):
    seen, waiting = set(), [("goldtrace", extra)]
    while waiting:
        name, extra = entry = waiting.pop()
        if entry not in seen:
            seen.add(entry)
            for each in map(Requirement, requires(name) or ()):
                if each.marker is None or each.marker.evaluate({"extra": extra}):
                    waiting += [(canonicalize_name(each.name), e) for e in ("", *each.extras)]
    return {name for name, _ in seen}


def test_only_the_server_extra_brings_a_database_or_a_web_server():
    assert not pulled_in("") & (SERVER_ONLY | HEAVY)
    assert pulled_in("server") >= SERVER_ONLY


def test_the_sdks_private_modules_are_reached_through_three_files():
    private = re.compile(r"""(from|import|")\s*goldtrace\._[a-z]|from goldtrace import .*\b_""")
    sources = set(ROOT.glob("[!.]*/goldtrace_*/**/*.py"))
    users = {path.name for path in sources if private.search(path.read_text(encoding="utf-8"))}
    assert users == {"sdk.py", "user_code.py", "untraced.py"}
