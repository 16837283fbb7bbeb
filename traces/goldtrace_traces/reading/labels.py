"""Whose trace it is and how it is filed. Any span may say, and the root's word comes first."""

from collections.abc import Iterable
from typing import Any

from goldtrace_schemas import attributes as keys
from goldtrace_schemas.span import Span
from goldtrace_schemas.trace import Feedback, RolloutMark
from goldtrace_traces.dialects.values import as_dict, as_list, as_name, as_number, parsed

# Where libraries put the app's own key-value pairs. OpenInference's are one object, `metadata`.
_METADATA_PREFIXES = (
    "metadata.",
    "traceloop.association.properties.",
    "langsmith.metadata.",
    "langfuse.trace.metadata.",
    "ai.telemetry.metadata.",
    "ai.settings.context.",
)


def _in_metadata(*names: str) -> list[str]:
    return [prefix + name for name in names for prefix in _METADATA_PREFIXES]


USER_KEYS = [
    *(keys.USER, "langfuse.user.id", "enduser.id", "llm.user"),
    *_in_metadata("user_id", "userId"),
]
# For each label, its keys in order of preference.
_KEYS = {
    "user": USER_KEYS,
    "conversation": [
        *(keys.CONVERSATION, "session.id", "langfuse.session.id"),
        "spring.ai.chat.client.conversation.id",
        *_in_metadata("session_id", "sessionId", "conversation_id", "conversationId"),
        *_in_metadata("thread_id", "threadId", "chat_id", "chatId"),
    ],
    "version": [keys.VERSION, "langfuse.version", "langfuse.release"],
    "tags": [keys.TAGS, "tag.tags", "langfuse.trace.tags", "ai.telemetry.metadata.tags"],
}
_ANY_KEY = frozenset({"metadata", keys.ROLLOUT}.union(*_KEYS.values()))


class Labels:
    __slots__ = ("conversation", "rollout", "tags", "user", "version")

    def __init__(self, spans: list[Span], logs: list[Span]) -> None:
        self.user: str | None = None
        self.conversation: str | None = None
        self.version: str | None = None
        self.rollout: RolloutMark | None = None
        self.tags: list[str] = []
        for span in spans:
            if not _ANY_KEY.isdisjoint(span.attributes):
                self._read(span.attributes)
                self.rollout = self.rollout or _rollout(span)
        for record in logs:
            if record.name == keys.ROLLOUT_EVENT:
                self.rollout = self.rollout or _rollout(record)
        if spans:
            root = spans[0]
            self.version = self.version or as_name(root.resource.get("service.version"))
            # LangChain tags each inner step with its position, so only the root's are the app's.
            listed = as_name(root.attributes.get("langsmith.span.tags"))
            if listed and not root.parent_span_id:
                self.tags += [tag.strip() for tag in listed.split(",")]
        if self.tags:
            self.tags = list(dict.fromkeys(self.tags))

    def _read(self, attributes: dict[str, Any]) -> None:
        if "metadata" in attributes and not (self.user and self.conversation):
            metadata = as_dict(attributes["metadata"])
            attributes = {f"metadata.{key}": value for key, value in metadata.items()} | attributes
        self.user = self.user or _label(attributes, "user")
        self.conversation = self.conversation or _label(attributes, "conversation")
        self.version = self.version or _label(attributes, "version")
        for key in _KEYS["tags"]:
            if value := attributes.get(key):
                listed = as_list(value) if isinstance(parsed(value), list | tuple) else [value]
                self.tags += filter(None, map(as_name, listed))


def _label(attributes: dict[str, Any], label: str) -> str | None:
    for key in _KEYS[label]:
        if key in attributes and (value := as_name(attributes[key])):
            return value
    return None


def _rollout(span: Span) -> RolloutMark | None:
    attributes = span.attributes
    name, arm = as_name(attributes.get(keys.ROLLOUT)), attributes.get(keys.ROLLOUT_ARM)
    if name is None or arm not in ("baseline", "candidate"):
        return None
    return RolloutMark(
        name=name,
        arm=arm,
        share=as_number(attributes.get(keys.ROLLOUT_SHARE)) or 0,
        canary=as_name(attributes.get(keys.ROLLOUT_CANARY)),
        unit=as_name(attributes.get(keys.ROLLOUT_UNIT)),
        failed=span.status == "error",
        finished=span.kind != "log",
    )


def read_feedback(logs: Iterable[Span]) -> list[Feedback]:
    return [
        Feedback(score=score, comment=as_name(record.attributes.get(keys.FEEDBACK_COMMENT)))
        for record in logs
        if record.name == keys.FEEDBACK_EVENT
        and (score := as_number(record.attributes.get(keys.FEEDBACK_SCORE))) is not None
    ]
