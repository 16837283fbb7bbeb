"""A dataset beside recent traffic."""

from goldtrace_collector.curation.datasets import DatasetReader
from goldtrace_collector.services import Services
from goldtrace_schemas.api.datasets import ANY_WORKFLOW, Coverage, InputCluster
from goldtrace_traces.reading import preview

_RECENT_TRACES = 20_000
# Smaller groups are mostly one spelling mistake, repeated.
_SMALLEST_SHARE = 0.001


def coverage_of(services: Services, project: str, reference: str) -> Coverage:
    # Sampling loads numpy and scipy, which other commands should not wait for.
    from goldtrace_collector.curation.traffic import recent_traffic
    from goldtrace_curation.review_queue.clusters import Clusters

    reader = DatasetReader(services, project)
    manifest = reader.manifest(reader.find(reference))
    workflows = [] if ANY_WORKFLOW in manifest.selection.workflows else manifest.selection.workflows
    traffic = recent_traffic(services, project, workflows, _RECENT_TRACES)
    if not traffic:
        return Coverage(traces=0, covered=0, kinds=[])
    clusters = Clusters([each.input_preview for each in traffic])
    held = clusters.tally(preview(case.input) for case in reader.cases(manifest.entries).values())
    found = []
    for cluster, (traces, cases) in enumerate(zip(clusters.sizes.tolist(), held, strict=True)):
        if traces < len(traffic) * _SMALLEST_SHARE:
            continue
        example = traffic[clusters.example(cluster)]
        found.append(
            InputCluster(
                name=clusters.name(cluster),
                traces=traces,
                cases=cases,
                example=example.input_preview,
                example_trace_id=example.trace_id,
            )
        )
    found.sort(key=lambda cluster: -cluster.traces)
    covered = sum(cluster.traces for cluster in found if cluster.cases)
    return Coverage(traces=len(traffic), covered=covered, kinds=found)
