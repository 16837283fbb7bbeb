import importlib
import pkgutil
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import goldtrace_collector
from goldtrace_collector.log.base import Stream
from goldtrace_collector.log.ledger import KINDS, Decision, Ledger, View
from goldtrace_collector.log.sqlite import SqliteLog
from goldtrace_schemas.errors import ConflictError, UnavailableError


class Claimed(Decision):
    kind = "test.claimed"
    seat: int


class Waved(Decision):
    kind = "test.waved"


class Seats(View):
    decisions = (Claimed,)

    def __init__(self):
        self.owners = {}

    def apply(self, decision, stamp):
        if decision.seat in self.owners:
            raise ConflictError(f"Seat {decision.seat} is taken.")
        self.owners[decision.seat] = stamp.actor


class Waves(View):
    decisions = (Waved,)

    def __init__(self):
        self.count = 0

    def apply(self, decision, stamp):
        self.count += 1


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setattr("goldtrace_collector.log.ledger.KINDS", {Claimed.kind, Waved.kind})
    with closing(SqliteLog(tmp_path / "log.sqlite")) as opened:
        yield opened


def owners(ledger, project="default", **options):
    with ledger.reading(project, Seats, **options) as seats:
        return dict(seats.owners)


def test_of_rival_decisions_one_wins_and_every_ledger_agrees(log):
    ledgers = {f"ledger {number}": Ledger(log) for number in range(6)}

    def claim(name):
        try:
            return ledgers[name].decide("default", Seats, Claimed(seat=1), name) and name
        except ConflictError:
            return None

    with ThreadPoolExecutor(6) as pool:
        (winner,) = filter(None, pool.map(claim, ledgers))
    assert all(owners(ledger) == {1: winner} for ledger in [*ledgers.values(), Ledger(log)])


def test_projects_and_kinds_of_decision_are_kept_apart(log):
    ledger = Ledger(log)
    ledger.decide("a", Seats, Claimed(seat=1), "first")
    ledger.decide("b", Waves, Waved(), "second")
    ledger.decide("b", Seats, Claimed(seat=1), "second")
    assert (owners(ledger, "a"), owners(ledger, "b")) == ({1: "first"}, {1: "second"})
    assert ledger.projects() == ["a", "b"]


def test_a_decision_that_the_log_holds_twice_counts_once(log):
    Ledger(log).decide("default", Waves, Waved(), "someone")
    log.append(Stream.DECISIONS, [entry.record for entry in log.read(Stream.DECISIONS)])
    with Ledger(log).reading("default", Waves) as waves:
        assert waves.count == 1


def test_only_a_reader_that_allows_it_sees_an_old_state(log):
    reader = Ledger(log)
    assert owners(reader) == {}
    Ledger(log).decide("default", Seats, Claimed(seat=1), "other")
    assert owners(reader, max_age=3600) == {}
    assert owners(reader) == {1: "other"}


def test_a_view_that_is_being_folded_holds_up_no_other(log):
    begun, may_end = threading.Event(), threading.Event()

    class SlowWaves(Waves):
        def apply(self, decision, stamp):
            begun.set()
            may_end.wait()
            super().apply(decision, stamp)

    def count():
        with ledger.reading("default", SlowWaves) as waves:
            return waves.count

    ledger = Ledger(log)
    ledger.decide("default", Waves, Waved(), "someone")
    with ThreadPoolExecutor(3) as pool:
        counts = [pool.submit(count) for _ in range(2)]
        try:
            assert begun.wait(30)
            pool.submit(ledger.decide, "default", Seats, Claimed(seat=1), "ann").result(30)
            assert pool.submit(owners, ledger).result(30) == {1: "ann"}
        finally:
            may_end.set()
    assert [each.result() for each in counts] == [1, 1]


@pytest.mark.parametrize("batch", [1, 2, 3, 7])
def test_a_history_of_several_batches_is_folded_whole_and_in_order(log, monkeypatch, batch):
    class Story(View):
        decisions = (Claimed, Waved)

        def __init__(self):
            self.actors = []

        def apply(self, decision, stamp):
            self.actors.append(stamp.actor)

    for seat, actor in enumerate("abcdef"):
        Ledger(log).decide("default", Story, Claimed(seat=seat) if seat % 3 else Waved(), actor)
        Ledger(log).decide("another", Story, Waved(), "stranger")
    monkeypatch.setattr("goldtrace_collector.log.ledger._BATCH", batch)
    with Ledger(log).reading("default", Story) as story:
        assert story.actors == list("abcdef")


def test_a_view_skips_nothing_when_the_snapshot_and_the_log_fail_between_its_batches(
    log, monkeypatch
):
    for _ in range(5):
        Ledger(log).decide("default", Waves, Waved(), "ann")
    monkeypatch.setattr("goldtrace_collector.log.ledger._BATCH", 2)
    ledger = Ledger(log)

    def unavailable(*arguments, **keys):
        raise UnavailableError("The log did not answer.")

    class Interrupted(Waves):
        def apply(self, decision, stamp):
            if not self.count:
                ledger._index.close()
                with monkeypatch.context() as failing, pytest.raises(UnavailableError):
                    failing.setattr(log, "read", unavailable)
                    ledger._with_index(ledger._index.latest)
            super().apply(decision, stamp)

    with ledger.reading("default", Interrupted) as waves:
        assert waves.count == 5


def test_a_reader_that_outlasts_the_ledger_leaves_its_snapshot(log, tmp_path):
    ledger = Ledger(log, tmp_path / "snapshot")
    ledger.decide("default", Waves, Waved(), "ann")
    ledger.close()
    with pytest.raises(UnavailableError, match="stopping"):
        owners(ledger)
    assert (tmp_path / "snapshot").exists()


def test_a_decision_from_a_newer_release_asks_for_an_upgrade(log):
    class ClaimedLater(Claimed):
        row: int

    class LaterSeats(Seats):
        decisions = (ClaimedLater,)

    Ledger(log).decide("default", LaterSeats, ClaimedLater(seat=1, row=2), "newer")
    ledger = Ledger(log)
    for _ in range(2):  # It is never skipped.
        with pytest.raises(UnavailableError, match=r"test\.claimed.*\(row\)\. Upgrade"):
            owners(ledger)
    assert owners(ledger, "another") == {}


def test_a_kind_from_a_newer_release_stops_every_view_of_its_project(log, monkeypatch):
    Ledger(log).decide("default", Waves, Waved(), "newer")
    monkeypatch.setattr("goldtrace_collector.log.ledger.KINDS", {Claimed.kind})
    ledger = Ledger(log)
    for attempt in (
        lambda: owners(ledger),
        lambda: ledger.decide("default", Seats, Claimed(seat=1), "older"),
        ledger.check,
    ):
        with pytest.raises(UnavailableError, match=r"newer Goldtrace wrote .* test\.waved"):
            attempt()
    assert len(log.read(Stream.DECISIONS)) == 1
    assert owners(ledger, "another") == {}


def test_the_listed_kinds_are_those_of_the_code_and_share_one_scheme():
    for module in pkgutil.walk_packages(goldtrace_collector.__path__, "goldtrace_collector."):
        if module.name.endswith(("_ledger", "webhook")):
            importlib.import_module(module.name)
    direct = [each for each in Decision.__subclasses__() if each.__module__ != __name__]
    ours = [each.kind for first in direct for each in (first, *first.__subclasses__())]
    assert sorted(ours) == sorted(KINDS)
    assert all(re.fullmatch(r"[a-z]+\.[a-z_]+\.v[0-9]+", kind) for kind in KINDS)
