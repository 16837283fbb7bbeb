"""Erases content that was stored for a decision which never came.

Content is written before the decision that names it, so a crash between the two leaves text that
no dataset, review or run leads to. It is found here by the trace that it names.
"""

import json
from collections.abc import Set
from typing import Any

from goldtrace_collector.curation.dataset_ledger import CasesErased, Datasets
from goldtrace_collector.keys.callers import Caller
from goldtrace_collector.log.deletion_ledger import Deletions
from goldtrace_collector.runs.stored_runs import RunService
from goldtrace_collector.services import Services
from goldtrace_curation.manifest import read_manifest


def erase_leftovers(services: Services, caller: Caller) -> None:
    project = caller.project
    with services.ledger.reading(project, Deletions) as view:
        deleted, with_copies = set(view.deleted), set(view.with_copies)
    found: set[str] = set()
    of_runs: set[str] = set()
    in_cases: set[str] = set()
    for digest, body in services.content.naming_traces(project, deleted):
        fields = _fields(body)
        if "entries" in fields:
            # A manifest holds no text. It leads to the later turns, which repeat the erased one.
            found |= read_manifest(body, "A dataset version").contents_from(with_copies)
        elif "dataset_cases" in fields:
            of_runs |= {digest} if _quotes_any(fields, with_copies) else set()
        elif _trace_of(fields.get("recorded")) in with_copies:
            found.add(digest)
            in_cases.add(fields["recorded"]["trace_id"])
        elif _trace_of(fields) in deleted:  # a review or a flag, which always go with their trace
            found.add(digest)
    if in_cases:
        # If that work is still under way, its version must show gaps where these cases were.
        erased = CasesErased(trace_ids=sorted(in_cases))
        services.ledger.decide(project, Datasets, erased, caller.actor)
    if of_runs:
        found |= of_runs - RunService(services, caller).contents()
    services.content.erase(project, found - services.content.erased_among(project, found))


def _fields(body: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(body)
    except ValueError:
        return {}
    return fields if isinstance(fields, dict) else {}


def _trace_of(holder: Any) -> str | None:
    trace_id = holder.get("trace_id") if isinstance(holder, dict) else None
    return trace_id if isinstance(trace_id, str) else None


def _quotes_any(run: dict[str, Any], trace_ids: Set[str]) -> bool:
    cases = run["dataset_cases"]
    turns = [turn for case in cases for turn in case.get("earlier_turns", [])]
    recordings = [each.get("recorded") for each in cases + turns]
    recordings += [attempt.get("recording") for attempt in run.get("draws", [])]
    return not trace_ids.isdisjoint(map(_trace_of, recordings))
