"""The review queue beside random sampling, on made-up traffic where one kind of input is 90%.

Part one counts the kinds among the first 30 picks, over many seeds. Part two stores 100,000 traces
and times picks through the API.
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from goldtrace.client import Client
from goldtrace_curation.review_queue.sampler import ReviewProgress, Sampler
from goldtrace_curation.review_queue.urgency import Observed
from tests.curation.spans import workflow_spans
from tests.curation.traffic import KINDS, make_traffic
from tests.support.server import local

PICKS = 30
# The queue's constants were chosen on seeds below this one.
FIRST_SEED = 1000


def kinds_from_queue(traffic):
    sampler = Sampler([Observed(str(row), text) for row, (_, text) in enumerate(traffic)])
    handled = set()
    for _ in range(PICKS):
        handled.add(sampler.pick(ReviewProgress(handled)).trace_id)
    return len({traffic[int(row)][0] for row in handled})


def kinds_at_random(traffic, seed):
    return len({kind for kind, _ in random.Random(-seed).sample(traffic, PICKS)})


def compare(size, seeds):
    found = {"queue": [], "random": []}
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        traffic = make_traffic(size, seed)
        found["queue"].append(kinds_from_queue(traffic))
        found["random"].append(kinds_at_random(traffic, seed))
    for method, counts in found.items():
        print(
            f"{size:>7,} traces  {method:6}  all ten kinds on {counts.count(len(KINDS)):>2} of "
            f"{seeds} seeds; mean {statistics.mean(counts):4.1f}, fewest {min(counts)}",
            flush=True,
        )


def store(collector, size):
    """Returns each trace's kind."""
    traffic, kind_of = make_traffic(size, FIRST_SEED), {}
    for start in range(0, size, 10_000):
        spans = []
        for kind, text in traffic[start : start + 10_000]:
            spans += workflow_spans(text)
            kind_of[spans[-1].trace_id] = kind
        collector.add(spans)
    return kind_of


def time_picks(size):
    with tempfile.TemporaryDirectory() as home, local(Path(home)) as collector:
        kind_of, client = store(collector, size), Client(collector.http)
        seconds, kinds = [], set()
        for _ in range(PICKS):
            started = time.perf_counter()
            offer = client.queue.next("benchmark")
            seconds.append(time.perf_counter() - started)
            trace_id = offer.trace.trace_id
            kinds.add(kind_of[trace_id])
            client.reviews.give([trace_id], "approved", reviewer="benchmark")
    print(
        f"{size:>7,} stored traces, through the API: {len(kinds)} kinds in {PICKS} picks; "
        f"first pick {seconds[0]:.1f} s, "
        f"then median {statistics.median(seconds[1:]) * 1000:.0f} ms, "
        f"slowest {max(seconds[1:]) * 1000:.0f} ms"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--stored", type=int, default=100_000)
    arguments = parser.parse_args()
    for size, share in [(500, 1), (2000, 1), (10_000, 1), (100_000, 0.1)]:
        compare(size, max(1, round(arguments.seeds * share)))
    time_picks(arguments.stored)
