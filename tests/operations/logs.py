"""Helpers for the tests of an event log."""

import random
import time

MB = 1 << 20


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def take(consumer, count, max_bytes=64 * MB):
    entries, deadline = [], time.monotonic() + 60
    while len(entries) < count:
        assert time.monotonic() < deadline, f"{len(entries)} of {count} entries came"
        entries += consumer.poll(0.2, max_bytes)
    return entries


def values(entries):
    return [entry.record.value for entry in entries]


def everything_held(log, stream):
    consumer, entries = log.consumer(stream, from_start=True), []
    while polled := consumer.poll(0, 64 * MB):
        entries += polled
    consumer.close()
    return entries
