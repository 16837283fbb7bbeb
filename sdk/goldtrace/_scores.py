"""Copy the scores that an app gives in Langfuse or LangSmith to Goldtrace, as feedback."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from goldtrace._setup import feedback
from goldtrace._spans import warn_once

_LANGSMITH_EXPORTER = "langsmith._internal.otel._otel_exporter"

_Scales = Mapping[str, tuple[float, float]]
_scales: _Scales | None = None
_patched = False


class _Score(NamedTuple):
    trace_id: Any
    name: Any
    value: Any
    comment: Any


def forward_scores(scales: _Scales | None = None) -> None:
    """From now on, send each Langfuse score and LangSmith feedback to Goldtrace too.

    `scales` names the scores to send, each with its worst and its best value, as in
    `{"stars": (1, 5), "toxicity": (1, 0)}`. Without it, every score from 0 to 1 is sent, and 1 is
    the best. As with `feedback`, nothing is sent before `init`.
    """
    from goldtrace._providers.patching import wrap

    global _scales, _patched
    _scales = None if scales is None else dict(scales)
    if not _patched:
        _patched = True
        wrap("langfuse", "Langfuse.create_score", _copying(_of_langfuse))
        wrap("langsmith.client", "Client.create_feedback", _copying(_of_langsmith))
        wrap("langsmith.async_client", "AsyncClient.create_feedback", _copying(_of_langsmith))
        wrap(_LANGSMITH_EXPORTER, "OTELExporter._create_span_for_run", _with_the_runs_id)


def _with_the_runs_id(original: Any, _exporter: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Without a context, LangSmith gives a trace its first run's id, which feedback names."""
    return original(*args[:2], **{k: v for k, v in kwargs.items() if k != "otel_context"})


def _of_langfuse(**given: Any) -> _Score:
    return _Score(*map(given.get, ("trace_id", "name", "value", "comment")))


def _of_langsmith(
    run_id: Any = None, key: str = "unnamed", score: Any = None, *_: Any, **given: Any
) -> _Score:
    return _Score(given.get("trace_id") or run_id, key, score, given.get("comment"))


def _copying(read: Callable[..., _Score]) -> Callable[..., Any]:
    def wrapper(original: Any, _client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        try:
            _send(read(*args, **kwargs))
        except Exception as fault:
            warn_once("A score was not forwarded to Goldtrace: %s", fault)
        return original(*args, **kwargs)

    return wrapper


def _send(score: _Score) -> None:
    # A session's score has no trace, and a category has no place on a scale.
    if not score.trace_id or not isinstance(score.value, int | float):
        return
    if _scales is not None and score.name not in _scales:
        return
    worst, best = (0, 1) if _scales is None else _scales[score.name]
    share = (score.value - worst) / (best - worst)
    if not 0 <= share <= 1:
        raise ValueError(
            f"{score.name} is {score.value}, which is not from {worst} to {best}. "
            "Give its scale to goldtrace.forward_scores."
        )
    comment = f"{score.name}: {score.comment}" if score.comment else str(score.name)
    feedback(str(score.trace_id).replace("-", ""), share, comment)
