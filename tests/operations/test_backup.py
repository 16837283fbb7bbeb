import errno
import json
import shutil
import stat
from pathlib import Path

import pytest

from benchmarks.otlp_load import TraceFactory
from goldtrace_collector.backup import archive, create
from goldtrace_collector.backup.create import create_backup
from goldtrace_collector.backup.restore import restore_backup
from goldtrace_collector.log.base import Record, Stream
from goldtrace_schemas.errors import GoldtraceError, UnavailableError
from goldtrace_traces.otlp import decode_traces
from tests.operations.deployment import as_env
from tests.operations.load import Load, batch, post, stored
from tests.operations.logs import MB, noise
from tests.support.cli import invoke, invoke_json
from tests.support.server import Server, local

LARGE = noise(2 * MB)
PROTOBUF = "application/x-protobuf"


def everything(collector, hashes):
    api, services = collector.api, collector.services
    return {
        "traces": [api.get(f"/traces/{trace_id}") for trace_id in sorted(stored(api))],
        "elsewhere": services.traces.list("other"),
        "reviews": api.get("/reviews"),
        "versions": api.get("/datasets/leads/versions"),
        "cases": api.get("/datasets/leads@1/cases"),
        "content": services.content.get("other", hashes),
        "dead letters": api.get("/dead-letters"),
    }


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A backup of a home with some of everything, part of it not yet projected."""
    folder, factory = tmp_path_factory.mktemp("original"), TraceFactory(0, 0)
    with local(folder / "home") as collector, pytest.MonkeyPatch.context() as patched:
        services, (bodies, traces) = collector.services, batch(factory)
        services.log.append(Stream.SPANS, [Record(b"unreadable")])
        post(collector.http, bodies)
        collector.add(decode_traces(bodies[1], PROTOBUF).spans, project="other")
        review = {"trace_ids": list(traces), "verdict": "approved", "reviewer": "test"}
        collector.api.post("/reviews", review)
        collector.api.post("/datasets/leads/promote")
        hashes = services.content.put("other", [LARGE, b"erased later"])
        services.content.erase("other", hashes[1:])
        for body in batch(factory)[0]:
            services.intake.accept("default", decode_traces(body, PROTOBUF).spans)

        patched.setattr(create, "_PAGE_KEYS", 4)
        counts = create_backup(services, folder / "backup.avro")
        services.projector.catch_up()
        held = everything(collector, hashes)
    assert (counts["spans"], counts["dead-letters"], len(held["traces"])) == (78, 1, 12)
    assert held["content"] == {hashes[0]: LARGE}
    return folder / "backup.avro", hashes, held


def test_a_restored_home_holds_the_same_however_often_it_is_restored(original, home):
    file, hashes, held = original
    assert invoke_json("backup", "restore", file) == invoke_json("backup", "restore", file)
    with local(home) as collector:
        assert everything(collector, hashes) == held


def test_a_backup_is_private_and_holds_nothing_that_was_erased(original):
    file, *_ = original
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert not any(b"erased later" in record.value for _, record in archive.read_archive(file))


@pytest.mark.kafka
def test_a_home_moves_to_kafka_and_clickhouse_and_back(
    original, home, tmp_path, monkeypatch, kafka_settings, clickhouse
):
    file, hashes, held = original
    with monkeypatch.context() as production:
        for name, value in as_env(kafka_settings | clickhouse).items():
            production.setenv(name, value)
        invoke_json("backup", "restore", file)
        with local(home) as collector:
            assert everything(collector, hashes) == held
        invoke_json("backup", "create", tmp_path / "back.avro")
    assert not home.exists()
    invoke_json("backup", "restore", tmp_path / "back.avro")
    with local(home) as collector:
        assert everything(collector, hashes) == held


def test_a_backup_under_load_holds_all_that_was_acknowledged_before_it(home, tmp_path):
    with Server(home) as server, Load(server.port, {}) as load:
        load.wait_for(200, 40)
        acknowledged = dict(load.expected)
        invoke_json("backup", "create", tmp_path / "live.avro")
    assert not list(home.glob("*backup*"))
    with local(tmp_path / "restored") as collector:
        restore_backup(collector.services, tmp_path / "live.avro")
        assert acknowledged.items() <= stored(collector.api).items()


def test_a_damaged_file_restores_nothing(original, home, tmp_path):
    whole = original[0].read_bytes()
    middle, last_block = whole.index(LARGE[MB : MB + 16]), whole[:-16].rindex(whole[-16:]) + 16
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    with local(home) as collector:
        for damaged in (b"", b'{"input": 1}\n', whole[:middle], whole[:last_block], flipped):
            (tmp_path / "damaged").write_bytes(damaged)
            with pytest.raises(GoldtraceError, match="cut short, damaged, or not a file that"):
                restore_backup(collector.services, tmp_path / "damaged")
        assert not any(collector.services.log.read(stream) for stream in Stream)


def test_a_newer_backup_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(archive, "_VERSION", 2)
        archive.write_archive(tmp_path / "newer", [])
    with pytest.raises(GoldtraceError, match=r"has format 2.*Upgrade"):
        list(archive.read_archive(tmp_path / "newer"))


def test_two_histories_are_never_merged(original, tmp_path):
    (tmp_path / "cases.jsonl").write_text(json.dumps({"input": "hello"}))
    invoke_json("dataset", "import", "leads", tmp_path / "cases.jsonl")
    result = invoke("backup", "restore", original[0])
    assert (result.exit_code, "cannot be merged" in result.stderr) == (2, True)
    assert invoke_json("traces", "list") == []


def test_create_overwrites_nothing_and_backs_up_no_empty_home(original, home, tmp_path):
    existing = shutil.copy(original[0], tmp_path)
    for file, advice in [
        (existing, "exists already"),
        (tmp_path / "no" / "folder", "does not exist"),
        (tmp_path / "new.avro", "Nothing is stored in"),
    ]:
        result = invoke("backup", "create", file)
        assert (result.exit_code, advice in result.stderr) == (2, True)
    assert not home.exists()


def test_a_backup_that_fails_half_way_leaves_no_file(home, tmp_path, monkeypatch):
    def lose_the_store(store):
        raise UnavailableError("ClickHouse failed.")

    (target := tmp_path / "backups").mkdir()
    with local(home) as collector:
        collector.api.post("/keys", {"scopes": ["read"]})
    monkeypatch.setattr(create, "_stored_spans", lose_the_store)
    assert "ClickHouse failed" in invoke("backup", "create", target / "monday.avro").stderr
    assert list(target.iterdir()) == []


def test_a_servers_backup_that_cannot_be_moved_leaves_no_part_of_itself(
    home, tmp_path, monkeypatch
):
    def rename_to_another_disk(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    def fill_the_disk(source, copy, **_):
        Path(copy).write_bytes(Path(source).read_bytes()[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    (target := tmp_path / "backups").mkdir()
    with Server(home):
        monkeypatch.setattr("os.rename", rename_to_another_disk)
        monkeypatch.setattr("shutil.copyfile", fill_the_disk)
        result = invoke("backup", "create", target / "monday.avro")
    [kept] = home.glob("backup-*.avro")
    assert (result.exit_code, kept.name in result.stderr) == (2, True)
    assert list(target.iterdir()) == []
