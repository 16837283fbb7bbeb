"""Each request to a model, once, however many spans describe it."""

from itertools import pairwise
from operator import sub

from goldtrace_schemas.trace import LlmCall, Message, Usage
from goldtrace_traces.dialects.step import ModelNames, SpanReader
from goldtrace_traces.pricing import Tokens, cost_at
from goldtrace_traces.reading.tree import MODEL_KINDS, Tree

_NO_TOKENS = Tokens(0, 0)
# A wrapper looks through this many requests for its own, which keeps reading linear.
_MAX_SEARCHED = 16


class ModelRequest:
    """`steps` are the spans that describe one request, the outermost first."""

    __slots__ = ("cost_usd", "names", "steps", "tokens")

    def __init__(self, steps: list[SpanReader], before: SpanReader | None) -> None:
        self.steps = steps
        step = steps[0]
        self.names, self.tokens = step.model(), step.tokens()
        for other in steps[1:]:
            self.names = ModelNames(
                *(a or b for a, b in zip(self.names, other.model(), strict=True))
            )
            self.tokens = max(filter(None, (self.tokens, other.tokens())), default=None)
        if before and self.tokens and step.adds_to(before):
            own = Tokens(*map(sub, self.tokens, before.tokens() or _NO_TOKENS))
            self.tokens = own if own.input and min(own) >= 0 else self.tokens
        # A refused request reports no usage and is not billed. A stream that broke off is billed.
        refused = not self.tokens and step.span.status == "error" and not self.replies()
        billed = _NO_TOKENS if refused else self.tokens
        requested, answered, provider = self.names
        self.cost_usd = (
            cost_at(step.span.start_ns, billed, (answered, requested), provider) if billed else None
        )

    @property
    def model(self) -> str | None:
        return self.names.requested or self.names.answered

    def messages(self) -> list[Message]:
        return max((step.messages() for step in self.steps), key=_substance)

    def replies(self) -> list[Message]:
        return max((step.replies() for step in self.steps), key=_substance)

    def call(self) -> LlmCall:
        step = self.steps[0]
        chat = step.kind != "embedding"
        call = LlmCall(
            span_id=step.span.span_id,
            model=self.model,
            response_model=self.names.answered,
            provider=self.names.provider,
            messages=self.messages() if chat else [],
            output=self.replies() if chat else [],
            settings=max((step.settings() for step in self.steps), key=len),
            tools=max((step.tools() for step in self.steps), key=len),
            usage=self.tokens and as_usage(self.tokens),
            cost_usd=self.cost_usd,
            latency_ms=step.latency_ms(),
            error=step.error(),
            api=next(filter(None, (step.api() for step in self.steps)), None),
            response_id=_response_id(self.steps),
        )
        for each in self.steps:
            if chat and (wire := each.wire(call.tools)):
                call.settings = each.settings()
                call.keep_wire(wire)
        return call


def as_usage(tokens: Tokens) -> Usage:
    return Usage(**dict(zip(Usage.model_fields, tokens, strict=True)))


def _substance(messages: list[Message]) -> int:
    return sum(bool(message.content) + len(message.tool_calls) for message in messages)


def model_requests(tree: Tree) -> list[ModelRequest]:
    calls = [step for step in tree.steps if step.kind in MODEL_KINDS]
    if not calls:
        # An agent that runs elsewhere reports its usage without the calls behind it.
        calls = _outermost_with_usage(tree)
    if not _may_overlap(calls):
        return _in_turn([[step] for step in calls])
    requests = _in_turn(_join_siblings(_join_nested(tree, calls)))
    # Where only some calls have the span that names the requested model, the others borrow it.
    asked_as = {r.names.answered: r.names.requested for r in requests if all(r.names[:2])}
    for request in requests:
        if request.names.requested is None:
            request.names = request.names._replace(requested=asked_as.get(request.names.answered))
    return requests


def _in_turn(groups: list[list[SpanReader]]) -> list[ModelRequest]:
    requests = []
    latest: dict[tuple[str, str], SpanReader] = {}
    for group in groups:
        place = group[0].span.parent_span_id, group[0].kind
        requests.append(ModelRequest(group, latest.get(place)))
        latest[place] = group[0]
    return requests


def _outermost_with_usage(tree: Tree) -> list[SpanReader]:
    found: list[SpanReader] = []
    for step in tree.steps:
        if (not found or step.span.start_ns >= found[-1].span.end_ns) and step.tokens():
            found.append(step)
    return found


def _may_overlap(calls: list[SpanReader]) -> bool:
    """Calls made one after another from one place, by far the most common, are all distinct."""
    for before, after in pairwise(step.span for step in calls):
        if after.start_ns < before.end_ns or after.parent_span_id != before.parent_span_id:
            return True
    return False


def _join_nested(tree: Tree, calls: list[SpanReader]) -> list[list[SpanReader]]:
    """A model span inside another is the same request, seen by a second instrumentation."""
    enclosing, is_call = tree.enclosing_calls(), set(calls)
    inside: dict[SpanReader, list[list[SpanReader]]] = {}
    groups = [[step] for step in calls if step not in enclosing]
    for step in reversed(enclosing):
        if step in is_call:
            found = _with_wrapper(step, inside.pop(step, []))
            outer = enclosing[step]
            if outer is not None and outer.kind == step.kind and outer in is_call:
                inside[outer] = _joined(inside.get(outer, []), found)
            else:
                groups += found
    outermost_first = [group[::-1] for group in groups]
    position = {step: index for index, step in enumerate(calls)}
    return sorted(outermost_first, key=lambda group: position[group[-1]])


def _joined(one: list[list[SpanReader]], other: list[list[SpanReader]]) -> list[list[SpanReader]]:
    """Moves the shorter list, which keeps a deep chain of wrappers from taking quadratic time."""
    longer, shorter = (one, other) if len(one) >= len(other) else (other, one)
    longer += shorter
    return longer


def _with_wrapper(wrapper: SpanReader, inner: list[list[SpanReader]]) -> list[list[SpanReader]]:
    """The requests in and under a model span. Each group lists its innermost span first."""
    if not inner:
        return [[wrapper]]
    if len(inner) == 1:
        if _differ(wrapper, inner[0][-1]):
            return [*inner, [wrapper]]
        inner[0].append(wrapper)
        return inner
    # Around several requests, it repeats their total or one of them.
    if len(inner) <= _MAX_SEARCHED:
        if not any(group[0].tokens() or group[-1].tokens() for group in inner) and wrapper.tokens():
            return [[wrapper]]
        if response_id := wrapper.response_id():
            same = [group for group in inner if group[-1].response_id() == response_id]
            if len(same) == 1:
                same[0].append(wrapper)
    return inner


def _differ(one: SpanReader, other: SpanReader) -> bool:
    """Libraries may invent ids or count input differently, so it takes both signs."""
    tokens, other_tokens = one.tokens(), other.tokens()
    if not tokens or not other_tokens or tokens.output == other_tokens.output:
        return False
    ids = {one.response_id(), other.response_id()}
    return len(ids) == 2 and None not in ids


def _join_siblings(groups: list[list[SpanReader]]) -> list[list[SpanReader]]:
    """Two instrumentations may also record one request side by side."""
    if len({group[0].span.scope for group in groups}) == 1:
        return groups
    joined: list[list[SpanReader]] = []
    latest: dict[object, list[SpanReader]] = {}
    for group in groups:
        keys = _request_keys(group)
        earlier = next((latest[k] for k in keys if k in latest and _twins(latest[k], group)), None)
        if earlier:
            earlier += group
        else:
            joined.append(group)
            latest |= dict.fromkeys(keys, group)
    return joined


def _request_keys(group: list[SpanReader]) -> list[object]:
    """A streamed response's id is often not recorded, and then its exact usage stands for it."""
    if group[0].span.status == "error":
        return [(group[0].span.parent_span_id, group[0].model().requested)]
    tokens = next(filter(None, (step.tokens() for step in group)), None)
    return [key for key in (_response_id(group), tokens and tokens[:2]) if key]


def _twins(earlier: list[SpanReader], group: list[SpanReader]) -> bool:
    """Test servers give every response one id, so a key alone proves nothing."""
    span = group[0].span
    return (
        len(earlier) <= _MAX_SEARCHED
        and span.start_ns <= earlier[0].span.end_ns
        and all(step.span.scope != span.scope for step in earlier)
        and (
            span.status == "error" or len({_response_id(earlier), _response_id(group)} - {None}) < 2
        )
    )


def _response_id(group: list[SpanReader]) -> str | None:
    return next(filter(None, (step.response_id() for step in group)), None)
