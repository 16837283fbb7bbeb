"""Each fault strikes under load. Afterwards every acknowledged span is there, once."""

import time
from functools import partial

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.operations.deployment import deployed, role, started
from tests.operations.load import Load, assert_all_there_once
from tests.support.clickhouse_front import fresh_database
from tests.support.server import Server, wait_until


def projected(server):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    return next(family.samples[0].value for family in families if "projected" in family.name)


def readiness(server):
    return server.http.get("/readyz").status_code


class TestEmbedded:
    def test_the_server_is_killed_twice_while_every_request_is_sent_twice(self, home):
        with Server(home) as server:
            with Load(server.port, {}, copies=2) as load:
                for _ in range(2):
                    wait_until(lambda: projected(server))
                    load.strike(server.kill)
                    load.wait_for("no reply", 1)
                    server.start()
                load.wait_for(200, 20)
            assert_all_there_once(server, load.expected)


@pytest.fixture(scope="module")
def settings(request, broker):
    with fresh_database(request) as clickhouse:
        yield broker.fresh_settings() | clickhouse


@pytest.fixture(scope="module")
def system(settings, tmp_path_factory):
    with deployed(tmp_path_factory.mktemp("homes"), settings) as deployment:
        yield deployment


@pytest.mark.kafka
class TestOnKafka:
    def test_a_receiver_is_killed_while_every_request_is_sent_twice(self, system):
        with Load(system.receiver.port, system.expected, copies=2) as load:
            load.strike(system.receiver.kill)
            load.wait_for("no reply", 1)
            system.receiver.start()
            load.wait_for(200, 20)
        assert_all_there_once(system.api, system.expected)

    def test_a_projector_is_killed_between_storing_and_committing(self, system):
        with Load(system.receiver.port, system.expected) as load:
            load.wait_for(200, 20)
            system.link.withhold_reply()
            system.projector.kill()
            system.link.mend()
            load.wait_for(200, 20)
        assert system.api.api.get("/status")["lag"] > 0
        system.projector.start()
        assert_all_there_once(system.api, system.expected)

    def test_the_store_is_unreachable_for_a_while(self, system):
        with Load(system.receiver.port, system.expected) as load:
            load.wait_for(200, 20)
            system.link.withhold_reply()
            system.link.cut()
            wait_until(lambda: system.link.refused >= 4, "the projector's retries")
            assert (readiness(system.receiver), readiness(system.projector)) == (200, 503)
            load.wait_for(200, 20)
        assert system.api.api.get("/status")["lag"] > 0
        feed = partial(system.api.api.get, "/feed", workflow="none", until_ns=time.time_ns())
        assert not feed()["caught_up"]
        system.link.mend()
        assert_all_there_once(system.api, system.expected)
        assert feed()["caught_up"]
        assert system.api.api.get("/dead-letters") == []
        wait_until(lambda: readiness(system.projector) == 200)

    def test_a_second_projector_joins_mid_insert_and_leaves(self, system, settings, tmp_path):
        with Load(system.receiver.port, system.expected) as load:
            load.wait_for(200, 20)
            system.link.withhold_reply()
            with started(role("projector", tmp_path, settings)) as [second]:
                load.wait_for(200, 20)
                system.link.mend()
                wait_until(lambda: projected(second), "the second projector to get a partition")
                so_far = projected(system.projector)
                wait_until(lambda: projected(system.projector) > so_far, "both to be at work")
                assert second.stop() == 0
            load.wait_for(200, 20)
        assert_all_there_once(system.api, system.expected)

    def test_the_broker_is_killed(self, system, broker):
        with Load(system.receiver.port, system.expected) as load:
            load.strike(broker.kill)
            load.wait_for(503, 1)
            assert readiness(system.receiver) == 503
            broker.start()
            load.wait_for(200, 40)
        assert "no reply" not in load.replies
        assert_all_there_once(system.api, system.expected)
        wait_until(lambda: readiness(system.receiver) == readiness(system.projector) == 200)
