"""Creating the topics, and refusing ones that could lose an acknowledged write."""

import logging
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import (
    AuthorizationError,
    KafkaError,
    TopicAlreadyExistsError,
    UnknownTopicOrPartitionError,
    for_code,
)

from goldtrace_collector.log.base import Stream
from goldtrace_collector.log.kafka.connection import Cluster, client_log
from goldtrace_schemas.errors import GoldtraceError, UnavailableError

logger = logging.getLogger(__name__)

# Lists the pieces of every large record in a compacted topic, so that an erase can find them.
PIECE_INDEX = "pieces"
COMPACTED = (Stream.CONTENT, Stream.DEAD_LETTERS)

_NAMES = (*Stream, PIECE_INDEX)
_SETUP_SECONDS = 30
_MESSAGE_BYTES = 1_048_588
_HOUR_MS = 3_600_000
_COMPACTION_LAG = "max.compaction.lag.ms"
_PROTECTED = ("unclean.leader.election.enable", "min.insync.replicas", "flush.messages")
_ESSENTIAL = ("cleanup.policy", "retention.ms", "retention.bytes", "max.message.bytes")


def prepare_topics(cluster: Cluster) -> dict[str, int]:
    """Returns how many partitions each topic has, by its name without the prefix."""
    client_log.latest = ""
    try:
        with closing(cluster.admin(_SETUP_SECONDS * 1000)) as admin:
            _create_missing(cluster, admin)
            return _verify(cluster, admin)
    except AuthorizationError as error:
        raise GoldtraceError(
            f"Kafka at {cluster.settings.kafka} refused access ({error}). Give the user the "
            f"rights on {cluster.topic('*')} that docs/deployment.md lists."
        ) from error
    except KafkaError as error:
        # A broker hangs up as it refuses a login, and the client may see only the hang-up.
        login = " A broker also hangs up on a wrong GOLDTRACE_KAFKA_USERNAME or _PASSWORD."
        raise UnavailableError(
            f"Cannot connect to Kafka at {cluster.settings.kafka}: {client_log.latest or error}. "
            "Check GOLDTRACE_KAFKA, and that the GOLDTRACE_KAFKA_* settings for TLS and SASL "
            f"match that listener.{login if cluster.settings.kafka_password else ''}"
        ) from error


def require_writable(cluster: Cluster, admin: KafkaAdminClient) -> None:
    for topic in admin.describe_topics([cluster.topic(name) for name in _NAMES]):
        if topic["error_code"]:
            raise for_code(topic["error_code"])(topic["name"])
        for partition in topic["partitions"]:
            needed = _copies_before_ack(len(partition["replica_nodes"]))
            if partition["leader_id"] < 0 or len(partition["isr_nodes"]) < needed:
                raise UnavailableError(
                    f"Partition {partition['partition_index']} of {topic['name']} has too few "
                    "brokers in sync to take writes."
                )


def _copies_before_ack(replicas: int) -> int:
    return min(2, replicas)


def _required_config(name: str) -> dict[str, str]:
    if name in COMPACTED:
        return {"cleanup.policy": "compact", "unclean.leader.election.enable": "false"}
    # Retention ignores consumers, so it is off. The projectors trim the spans that they stored.
    return {
        "cleanup.policy": "delete",
        "retention.ms": "-1",
        "retention.bytes": "-1",
        "unclean.leader.election.enable": "false",
    }


def _initial_config(name: str, replicas: int) -> dict[str, str]:
    config = {
        "min.insync.replicas": _copies_before_ack(replicas),
        "max.message.bytes": _MESSAGE_BYTES,
    }
    if replicas == 1:
        # With no second broker, only the disk keeps an acknowledged write through a power cut.
        config["flush.messages"] = 1
    if name == Stream.SPANS:
        # Trimming frees whole segments.
        config |= {"segment.bytes": 128 << 20, "segment.ms": 4 * _HOUR_MS}
    if name in COMPACTED:
        config[_COMPACTION_LAG] = 24 * _HOUR_MS
        config["delete.retention.ms"] = 7 * 24 * _HOUR_MS
    return {key: str(value) for key, value in config.items()} | _required_config(name)


def _without_protected(config: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in config.items() if key not in _PROTECTED}


def _essential(config: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in config.items() if key in _ESSENTIAL}


def _with_weekly_compaction(config: dict[str, str]) -> dict[str, str]:
    weekly = {_COMPACTION_LAG: str(7 * 24 * _HOUR_MS)} if _COMPACTION_LAG in config else {}
    return _essential(config) | weekly


# The settings to create a topic with, from all that we want down to the least that will do.
_FALLBACKS: tuple[Callable[[dict[str, str]], dict[str, str]], ...] = (
    dict,
    _without_protected,
    _with_weekly_compaction,
    _essential,
)


def _create_missing(cluster: Cluster, admin: KafkaAdminClient) -> None:
    names = {cluster.topic(name): name for name in _NAMES}
    absent = [
        topic["name"]
        for topic in admin.describe_topics(list(names))
        if topic["error_code"] == UnknownTopicOrPartitionError.errno
    ]
    if not absent:
        return
    settings = cluster.settings
    replicas = settings.kafka_replication or min(3, len(admin.describe_cluster()["brokers"]))
    # A managed service may refuse settings that it fixes itself. `_verify` judges what results.
    for fallback in _FALLBACKS:
        wanted = {
            topic: {
                "num_partitions": settings.kafka_partitions if names[topic] == Stream.SPANS else 1,
                "replication_factor": replicas,
                "configs": fallback(_initial_config(names[topic], replicas)),
            }
            for topic in absent
        }
        # Another process may be starting at the same moment.
        refused = [
            result
            for result in admin.create_topics(wanted, raise_errors=False)["topics"]
            if result["error_code"] not in (0, TopicAlreadyExistsError.errno)
        ]
        if not (absent := [result["name"] for result in refused]):
            return
    raise GoldtraceError(
        f"Kafka would not create the topic {absent[0]}: {refused[0]['error_message']} "
        "Check GOLDTRACE_KAFKA_REPLICATION, or create the topics as docs/deployment.md lists them."
    )


def _verify(cluster: Cluster, admin: KafkaAdminClient) -> dict[str, int]:
    topics = [cluster.topic(name) for name in _NAMES]
    partitions, configs = _describe(admin, topics)
    problems = [
        f"{topic} {problem}"
        for name, topic in zip(_NAMES, topics, strict=True)
        for problem in _problems(name, partitions[topic], configs[topic])
    ]
    if problems:
        raise GoldtraceError(
            f"Kafka could lose acknowledged writes: {'; '.join(problems)}. "
            "Change that with kafka-configs.sh, or choose another GOLDTRACE_KAFKA_TOPIC_PREFIX."
        )
    if any(len(found[0]["replica_nodes"]) == 1 for found in partitions.values()):
        logger.warning("Kafka keeps one copy of the log: losing that broker's disk loses it.")
    lag = configs[cluster.topic(Stream.CONTENT)].get(_COMPACTION_LAG, {}).get("value")
    if lag and int(lag) > 24 * _HOUR_MS:
        logger.warning(
            "Kafka may keep erased content for over a day: %s has %s=%s.",
            cluster.topic(Stream.CONTENT),
            _COMPACTION_LAG,
            lag,
        )
    return {name: len(partitions[cluster.topic(name)]) for name in _NAMES}


def _describe(admin: KafkaAdminClient, topics: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Waits, because brokers learn of a new topic a moment after it is made."""
    resources = [ConfigResource(ConfigResourceType.TOPIC, topic) for topic in topics]
    deadline = time.monotonic() + _SETUP_SECONDS
    while time.monotonic() < deadline:
        described = admin.describe_topics(topics)
        for topic in described:
            with suppress(UnknownTopicOrPartitionError):
                if topic["error_code"]:
                    raise for_code(topic["error_code"])(topic["name"])
        partitions = {topic["name"]: topic["partitions"] for topic in described}
        configs = admin.describe_configs(resources, config_filter="all")["topic"]
        if all(partitions.values()) and all(configs.values()):
            return partitions, configs
        time.sleep(0.1)
    raise GoldtraceError(
        f"Kafka does not describe the topics {', '.join(topics)}. "
        "The user needs the Describe and DescribeConfigs rights on them."
    )


def _problems(name: str, partitions: list[Any], described: dict[str, Any]) -> list[str]:
    config = {key: entry["value"] for key, entry in described.items()}
    problems = [
        f"has {key}={config[key]} and needs {value}"
        for key, value in _required_config(name).items()
        if config.get(key, value) != value
    ]
    minimums = {
        "min.insync.replicas": _copies_before_ack(len(partitions[0]["replica_nodes"])),
        "max.message.bytes": 1_000_000,
    }
    problems += [
        f"has {key}={config[key]} and needs at least {least}"
        for key, least in minimums.items()
        if int(config.get(key, least)) < least
    ]
    if name != Stream.SPANS and len(partitions) != 1:
        problems.append(f"has {len(partitions)} partitions and needs exactly 1, to keep its order")
    return problems
