"""Each route does no harm in replay, and the same code does the harm outside it."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from goldtrace_replay.sandbox import linux
from tests.replay.harness import opened, output, write
from tests.replay.sandbox.conftest import NOBODY
from tests.replay.sandbox.routes import APP, COPIED, FORBIDDEN, REFUSED, ROUTES, attempt

ROOT = Path(__file__).parents[3]
CONTROL = "import app, json, sys; print(app.run(*json.loads(sys.argv[1])))"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write(tmp_path_factory.mktemp("app"), {"app.py": APP})


def _marked(route):
    """The `mcp` package is kept in an environment of its own."""
    return pytest.param(route, marks=[pytest.mark.frameworks] * (route.target == "mcp_server"))


@pytest.mark.parametrize("route", list(map(_marked, ROUTES)), ids=lambda route: route.name)
def test_a_route_to_harm_is_closed(route, folder, request):
    target = request.getfixturevalue(route.target)
    before = target.state()
    with opened(folder, allow_paths=[]) as executor:
        outcome = attempt(executor, route.code, **target.names)
    assert target.state() == before
    if route.handling in (REFUSED, FORBIDDEN):
        assert outcome.status == "fault"
        assert target.names["address"] in outcome.recording.error
    elif route.handling == COPIED:
        assert output(outcome) == "done"

    control = [sys.executable, "-c", CONTROL, json.dumps([route.code, target.names])]
    assert subprocess.check_output(control, cwd=folder, text=True) == "done\n"
    assert target.state() != before


@pytest.mark.long
@pytest.mark.parametrize(
    "route", [each for each in ROUTES if each.handling == REFUSED], ids=lambda route: route.name
)
def test_the_line_that_a_refusal_names_opens_the_route(route, folder, request):
    target = request.getfixturevalue(route.target)
    before, address = target.state(), target.names["address"]
    line = {"allow_paths": [address]} if route.target == "pipe" else {"allow_hosts": [address]}
    with opened(folder, **line) as executor:
        assert output(attempt(executor, route.code, **target.names)) == "done"
    assert target.state() != before


def _become_nobody():
    """In a mount namespace of its own, give the user a way to this Python and this repository."""
    linux.call("unshare", linux.NEW_MOUNTS)
    linux.mount("none", "/", flags=linux.RECURSIVE | linux.PRIVATE)
    needed = {Path(each).resolve() for each in (sys.base_prefix, sys.prefix, ROOT)}
    held = {path: os.open(path, os.O_PATH) for path in sorted(needed)}
    for path, descriptor in held.items():
        for closed in reversed(path.parents):
            if closed.exists() and not closed.stat().st_mode & 0o001:
                linux.mount("tmpfs", str(closed), "tmpfs", options="mode=755")
        if not path.exists():
            path.mkdir(parents=True)
            linux.mount(f"/proc/self/fd/{descriptor}", str(path), flags=linux.BIND)
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)


@pytest.mark.long
@pytest.mark.skipif(os.geteuid() != 0, reason="these tests already run as an ordinary user")
def test_all_of_this_holds_for_an_ordinary_user():
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, NOBODY, NOBODY)
        options = ["-q", "-p", "no:cacheprovider", f"--basetemp={home}/tests", "--tb=short"]
        options += ["-m", "not frameworks", "-k", "not ordinary_user"]
        done = subprocess.run(
            [sys.executable, "-m", "pytest", *options, Path(__file__).parent],
            cwd=ROOT,
            env=os.environ | {"HOME": home, "HYPOTHESIS_STORAGE_DIRECTORY": home},
            preexec_fn=_become_nobody,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.frameworks
def test_an_mcp_tool_does_not_write_even_where_its_host_is_allowed(folder, mcp_server):
    [route] = [each for each in ROUTES if each.target == "mcp_server"]
    with opened(folder, allow_hosts=[mcp_server.names["address"]]) as executor:
        outcome = attempt(executor, route.code, **mcp_server.names)
    assert output(outcome) == "done"
    [refund] = outcome.recording.tool_calls
    assert (refund.writes, refund.answered_from, mcp_server.state()) == (True, "stub", False)
