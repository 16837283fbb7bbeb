import os
import py_compile
import shutil
from concurrent.futures import wait

import pytest
from pydantic import ValidationError

from goldtrace_replay.candidates import launch
from goldtrace_replay.candidates.settings import ExecutionSettings
from goldtrace_schemas.errors import GoldtraceError
from tests.replay.harness import case, opened, output, run_all, run_one, statuses, write

APP = """
    import asyncio, os, sys, threading, time
    from dataclasses import dataclass
    import goldtrace
    from pydantic import BaseModel

    print("noise on import")
    goldtrace.init()
    everyone = threading.Barrier(4)

    class Lead(BaseModel):
        name: str

    @dataclass
    class Place:
        city: str

    async def later():
        await asyncio.sleep(0)
        return "awaited"

    async def stream():
        yield 1
        yield 2

    def slow_import():
        import slow
        return slow.VALUE

    def noisy():
        print("noise from print")
        os.write(1, b"noise from the descriptor")
        return sys.stdin.read()

    KINDS = {
        "async": later,
        "generator": lambda: (letter for letter in "ab"),
        "async generator": stream,
        "meets": lambda: everyone.wait(60) >= 0,
        "raises": lambda: 1 / 0,
        "exits": lambda: sys.exit(3),
        "opaque": object,
        "imports": slow_import,
        "noisy": noisy,
    }

    @goldtrace.workflow(version="v7")
    def run(kind: str, lead: Lead | None = None, place: Place | None = None):
        return KINDS[kind]() if kind in KINDS else Lead(name=f"{lead.name} of {place.city}")
"""


@pytest.fixture(scope="module")
def executor(tmp_path_factory):
    files = {"app.py": APP, "slow.py": "import time\ntime.sleep(1)\nVALUE = 5"}
    with opened(write(tmp_path_factory.mktemp("app"), files), concurrency=4) as executor:
        yield executor


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("async", "awaited"), ("generator", "ab"), ("async generator", [1, 2])],
)
def test_every_kind_of_function_gives_its_output(executor, kind, expected):
    assert output(run_one(executor, kind)) == expected


def test_models_and_dataclasses_are_restored(executor):
    given = {"kind": "", "lead": {"name": "An"}, "place": {"city": "Huế"}}
    outcome = run_one(executor, given)
    assert output(outcome) == {"name": "An of Huế"}
    assert outcome.recording.version == executor.description.version == "v7"
    assert outcome.recording.workflow == "run"
    assert outcome.recording.cost_usd == 0


def test_an_input_that_does_not_fit_is_explained(executor):
    outcome = run_one(executor, {"kind": "", "colour": "red"})
    assert outcome.status == "error"
    assert "run(kind, lead, place) has no parameter named colour" in outcome.recording.error


def test_sync_cases_run_side_by_side(executor):
    assert statuses(run_all(executor, ["meets"] * 4)) == ["ok"] * 4


def test_an_exception_fails_its_case_and_names_the_line(executor):
    raised, exited = run_all(executor, ["raises", "exits"])
    assert statuses([raised, exited]) == ["error", "error"]
    assert "ZeroDivisionError: division by zero (at app.py:" in raised.recording.error


def test_an_output_with_no_json_form_is_never_compared(executor):
    outcome = run_one(executor, "opaque")
    assert outcome.status == "fault"
    assert "type object has no JSON form" in outcome.recording.error


def test_an_import_on_first_use_is_not_latency_for_anyone_who_waits(executor):
    outcomes = run_all(executor, ["imports"] * 3)
    assert [output(outcome) for outcome in outcomes] == [5, 5, 5]
    assert max(outcome.recording.latency_ms for outcome in outcomes) < 900


def test_prints_go_to_stderr(tmp_path, capfd):
    with opened(write(tmp_path, {"app.py": APP})) as executor:
        assert output(run_one(executor, "noisy")) == ""
    printed = capfd.readouterr()
    assert printed.out == ""
    assert printed.err.count("noise") == 3


def test_cases_that_share_a_semaphore_run_on_one_loop(tmp_path):
    app = """
        import asyncio
        two_at_once = asyncio.Semaphore(2)

        async def run(number):
            try:
                async with two_at_once:
                    await asyncio.sleep(0.1)
            except RuntimeError:
                return "fallback"
            return number
    """
    with opened(write(tmp_path, {"app.py": app})) as executor:
        assert [output(outcome) for outcome in run_all(executor, range(8))] == list(range(8))
        assert not executor.description.notes


def test_a_file_runs_with_its_own_neighbours_on_the_main_thread(tmp_path):
    main = """
        import sqlite3, prompts, shared
        database = sqlite3.connect(":memory:")

        def run(text):
            return [prompts.NAME, shared.NAME, database.execute("select ?", [text]).fetchone()[0]]
    """
    files = {
        "new-version/main.py": main,
        "new-version/prompts.py": "NAME = 'new'",
        "prompts.py": "NAME = 'old'",
        "shared.py": "NAME = 'shared'",
    }
    launch.prestart()
    with opened(write(tmp_path, files), "new-version/main.py:run", concurrency=1) as executor:
        outcomes = run_all(executor, "ab")
    assert [output(each) for each in outcomes] == [["new", "shared", "a"], ["new", "shared", "b"]]


def test_stale_bytecode_never_hides_an_edit(tmp_path):
    source = write(tmp_path, {"app.py": "def run(x): return 1"}) / "app.py"
    py_compile.compile(str(source))
    before = source.stat()
    source.write_text("def run(x): return 2")
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    with opened(tmp_path) as executor:
        assert output(run_one(executor, 0)) == 2


@pytest.mark.parametrize(
    ("source", "spec", "message"),
    [
        ("import absent_one", "app:run", r"No module named 'absent_one' \(at app.py:1\)"),
        ("", "ap:run", "No module named 'ap'.*start at the suite's folder"),
        ("def run(x): ...", "app:rnu", "app has no `rnu`. Did you mean run?"),
        ("import os; os._exit(7)", "app:run", "importing app:run exited with code 7"),
        ("def run(a, b): ...", "app:run", r"inputs do not fit app:run: run\(a, b\) needs"),
    ],
)
def test_a_candidate_that_cannot_load_is_a_clear_error(tmp_path, source, spec, message):
    write(tmp_path, {"app.py": source})
    with pytest.raises(GoldtraceError, match=message), opened(tmp_path, spec, [case("text")]):
        pass


def test_leaving_cancels_what_is_unfinished(tmp_path):
    write(tmp_path, {"app.py": "import time\ndef run(x): time.sleep(600)"})
    with opened(tmp_path, concurrency=1) as executor:
        futures = [executor.submit(case(number)) for number in range(3)]
    assert not wait(futures, timeout=30).not_done
    assert all(future.cancelled() for future in futures)


FINGERPRINTED = {
    "app.py": """
        from pathlib import Path

        def run(name):
            import late
            with open("calls.log", "a") as log:
                log.write("called")
            Path("calls.log").read_text()
            return Path("prompt.txt").read_text() + Path(name).read_text()
    """,
    "late.py": "A = 1\n",
    "prompt.txt": "Be brief.\n",
    "notes.dat": "one",
    "unrelated.py": "",
}


def test_the_fingerprint_follows_the_code_and_its_files_but_not_their_place(tmp_path):
    def fingerprints(folder):
        with opened(folder) as executor:
            before = executor.description.fingerprint
            output(run_one(executor, "notes.dat"))
            return before, executor.description.fingerprint

    first = fingerprints(write(tmp_path / "a", FINGERPRINTED))
    moved = shutil.copytree(tmp_path / "a", tmp_path / "elsewhere")
    write(moved, {"unrelated.py": "B = 2"})
    (moved / "late.py").write_bytes(b"A = 1\r\n")
    assert fingerprints(moved) == first
    data = fingerprints(write(moved, {"notes.dat": "two"}))
    assert data[0] == first[0] and data[1] != first[1]
    prompt = fingerprints(write(moved, {"prompt.txt": "Be kind."}))
    late = fingerprints(write(moved, {"late.py": "A = 2"}))
    assert len({first[0], prompt[0], late[0]}) == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tools": {"send": {"writes": True, "policy": "live"}}}, "cannot be live"),
        ({"tools": {"send": {"function": "mail.send"}}}, "is not module:function"),
        ({"allow_hosts": ["db:postgres"]}, "is not host, host:port"),
        ({"allow_hosts": [""]}, "is not host, host:port"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        ExecutionSettings.model_validate(settings)
