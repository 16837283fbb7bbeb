"""Finding and erasing the copies that curation holds of traces. Erasing again is harmless."""

from collections.abc import Collection, Iterator

from goldtrace_collector.curation.dataset_ledger import CasesErased, Datasets
from goldtrace_collector.curation.datasets import DatasetReader
from goldtrace_collector.curation.queue_ledger import Queue
from goldtrace_collector.curation.review_ledger import Reviews, ReviewsErased
from goldtrace_collector.keys.callers import Caller
from goldtrace_collector.services import Services
from goldtrace_curation.manifest import Entry, Manifest
from goldtrace_schemas.model import Model


class Copies(Model):
    reviewed: list[str]  # the traces that have remarks or flags
    versions: dict[str, list[str]]  # name@version: the ids of the cases


def find_copies(services: Services, project: str, trace_ids: Collection[str]) -> Copies:
    """Copies that are erased already are left out."""
    with services.ledger.reading(project, Queue) as queue:
        reviewed = [each for each in _remarks(queue, trace_ids) if each not in queue.reviews.erased]
    reader = DatasetReader(services, project)
    versions: dict[str, list[str]] = {}
    for label, entry in _cases(reader, set(trace_ids) - reader.erased_traces):
        versions.setdefault(label, []).append(entry.id)
    return Copies(reviewed=reviewed, versions=versions)


def erase_reviews(services: Services, caller: Caller, trace_ids: Collection[str]) -> None:
    """Erases notes, corrections and the reasons for flags. Who gave which verdict stays."""
    with services.ledger.reading(caller.project, Queue) as queue:
        held = _remarks(queue, trace_ids)
    if held:
        decision = ReviewsErased(trace_ids=list(held))
        services.ledger.decide(caller.project, Reviews, decision, caller.actor)
        services.content.erase(caller.project, [at for hashes in held.values() for at in hashes])


def erase_cases(services: Services, caller: Caller, trace_ids: Collection[str]) -> None:
    """Every version keeps its number and hash, and shows a gap where each case was.

    The cases that follow a trace in its conversation go with it, since they repeat what it said.
    """
    wanted = set(trace_ids)
    held = {
        each.trace_id
        for _, manifest in _manifests(DatasetReader(services, caller.project))
        for stored in (manifest.entries, manifest.turns.values())
        for each in stored
        if each.trace_id in wanted
    }
    with services.ledger.reading(caller.project, Reviews) as reviews:
        # A reviewed trace may be on its way into a version at this moment.
        held.update(wanted.intersection(reviews.history))
    if held:
        decision = CasesErased(trace_ids=sorted(filter(None, held)))
        services.ledger.decide(caller.project, Datasets, decision, caller.actor)
        manifests = _manifests(DatasetReader(services, caller.project))
        contents = {at for _, manifest in manifests for at in manifest.contents_from(wanted)}
        services.content.erase(caller.project, contents)


def _remarks(queue: Queue, trace_ids: Collection[str]) -> dict[str, list[str]]:
    held = {
        each: [review.content for review in queue.reviews.history.get(each, [])]
        + queue.flags.get(each, [])
        for each in trace_ids
    }
    return {trace_id: hashes for trace_id, hashes in held.items() if hashes}


def _cases(reader: DatasetReader, trace_ids: set[str]) -> Iterator[tuple[str, Entry]]:
    for label, manifest in _manifests(reader):
        yield from ((label, e) for e in manifest.entries if e.quotes(trace_ids, manifest.turns))


def _manifests(reader: DatasetReader) -> Iterator[tuple[str, Manifest]]:
    for newest in reader.newest():
        for version in reader.versions(newest.added.name):
            yield version.label, reader.manifest(version)
