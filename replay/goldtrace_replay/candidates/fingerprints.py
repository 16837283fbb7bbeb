"""Short hashes of what makes a version what it is, the same on any machine and in any rerun."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from goldtrace_replay.candidates.info import CandidateInfo
from goldtrace_schemas.canonical import canonical_json, fingerprint
from goldtrace_schemas.run import VersionInfo
from goldtrace_schemas.score import EvaluatorInfo
from goldtrace_schemas.trace import LlmCall, Recording

# A run of Latin letters or any one other sign, as Chinese has no spaces between words.
_WORD = re.compile(r"[A-Za-z0-9]+|\S")
_SHORTEST_DOCUMENT = 20  # a shorter one may be words of the prompt too
_OUTPUT_FORMAT_SETTINGS = ("response_format", "text")
# These differ from one request to the next, or say only how the reply is delivered.
_REQUEST_SETTINGS = (
    *("stream", "stream_options", "timeout", "user", "metadata", "safety_identifier"),
    *("previous_response_id", "conversation", "container", "cached_content", "prompt_cache_key"),
    *("extra_headers", "extra_query", "idempotency_key"),
)
# The environment often chooses these, so the code alone would not show a change in them.
_SAMPLING_SETTINGS = ("temperature", "top_p", "top_k", "reasoning", "reasoning_effort", "thinking")


def describe_version(
    description: CandidateInfo,
    recordings: Iterable[Recording],
    evaluators: Mapping[str, EvaluatorInfo],
    dataset_hash: str,
) -> VersionInfo:
    finished = [recording for recording in recordings if recording.error is None]
    parts = _observed_parts(finished)
    versions = sorted({recording.version for recording in finished if recording.version})
    version = description.version or ", ".join(versions) or None
    # Nothing that the cases say is part of it, so a sign-off outlives the addition of a case.
    identity = None
    if description.fingerprint or version:
        models = {_sampling(call) for recording in finished for call in recording.llm_calls}
        identity = fingerprint([description.fingerprint, version, sorted(models)])
    parts["evaluators"] = fingerprint(
        {name: info.version for name, info in evaluators.items() if not info.by_default}
    )
    parts["dataset"] = dataset_hash[:16]
    return VersionInfo(
        reference=description.reference, version=version, fingerprint=identity, fingerprints=parts
    )


def changed_parts(candidate: VersionInfo, baseline: VersionInfo) -> list[str]:
    """A part that was seen on one side only is not known to have changed."""
    theirs = baseline.fingerprints
    changed = [
        part for part, ours in candidate.fingerprints.items() if theirs.get(part, ours) != ours
    ]
    # The prompt is told from what the cases fill in by comparing them, so it needs the same cases.
    return [part for part in changed if part != "prompt" or "dataset" not in changed]


def _observed_parts(recordings: Sequence[Recording]) -> dict[str, str]:
    calls = [call for recording in recordings for call in recording.llm_calls]
    retrievers = {
        (retrieval.name, retrieval.source_hash)
        for recording in recordings
        for retrieval in recording.retrievals
        if retrieval.source_hash
    }
    parts = {
        "prompt": sorted(_template(recordings)),
        "model_settings": sorted(set(map(_model_settings, calls))),
        "retrieval": sorted(retrievers),
        "output_schema": sorted(set(map(_output_format, calls)) - {"{}"}) + _shape(recordings),
    }
    return {name: fingerprint(part) for name, part in parts.items() if part}


def _template(recordings: Iterable[Recording]) -> set[str]:
    """Give the word pairs that every attempt sent to a model.

    They only let a report say that the prompt changed, even from production's, whose code is not
    known. No sign-off depends on them.
    """
    shared: set[str] | None = None
    for recording in recordings:
        texts = _without_retrieved(recording)
        if not texts:
            continue
        found = map(_word_pairs, texts)
        shared = set().union(*(found if shared is None else map(shared.intersection, found)))
    return shared or set()


def _without_retrieved(recording: Recording) -> set[str]:
    """Every case may be given the same document, which is still no part of the prompt."""
    texts = {text for call in recording.llm_calls for text in _texts(call)}
    for retrieval in recording.retrievals:
        for document in retrieval.documents:
            if len(document.content) >= _SHORTEST_DOCUMENT:
                texts = {text.replace(document.content, " ") for text in texts}
    return texts


def _texts(call: LlmCall) -> list[str]:
    tools = [canonical_json(tool.model_dump(exclude_defaults=True)) for tool in call.tools]
    return [f"{message.role} {message.content}" for message in call.messages] + tools


@lru_cache(maxsize=64)
def _word_pairs(text: str) -> frozenset[str]:
    return frozenset(map(" ".join, pairwise(_WORD.findall(text))))


def _sampling(call: LlmCall) -> str:
    settings = {name: call.settings[name] for name in _SAMPLING_SETTINGS if name in call.settings}
    return canonical_json([call.model, settings])


def model_settings(call: LlmCall) -> dict[str, Any]:
    """Give the settings that belong to the version, and not to the request or the format."""
    left_out = _OUTPUT_FORMAT_SETTINGS + _REQUEST_SETTINGS
    return {name: value for name, value in call.settings.items() if name not in left_out}


def _model_settings(call: LlmCall) -> str:
    return canonical_json([call.model, model_settings(call)])


def _output_format(call: LlmCall) -> str:
    return canonical_json(
        {name: value for name, value in call.settings.items() if name in _OUTPUT_FORMAT_SETTINGS}
    )


def _shape(recordings: Sequence[Recording]) -> list[str]:
    """The most common output's keys, or its type."""
    shapes = Counter(
        tuple(sorted(output)) if isinstance(output, dict) else (type(output).__name__,)
        for output in (recording.output for recording in recordings)
    )
    return list(max(sorted(shapes), key=shapes.__getitem__)) if shapes else []


def visibly_differ(earlier: Sequence[Recording], later: Sequence[Recording]) -> bool:
    """Whether a version, model or system prompt that was constant has given way to another."""

    def traits(recordings: Sequence[Recording]) -> list[set[str | None]]:
        calls = [recording.llm_calls[0] for recording in recordings if recording.llm_calls]
        openings = [call.messages[0] for call in calls if call.messages]
        prompts = [first.content for first in openings if first.role in ("system", "developer")]
        return [
            {recording.version for recording in recordings if recording.version},
            set(map(_model_settings, calls)),
            set(prompts if len(prompts) > 1 else ()),
        ]

    return any(
        len(before) == 1 and after and before.isdisjoint(after)
        for before, after in zip(traits(earlier), traits(later), strict=True)
    )
