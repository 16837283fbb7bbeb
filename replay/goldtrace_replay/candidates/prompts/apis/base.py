"""What a prompt candidate needs to know about one API."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

from goldtrace_replay.candidates.prompts.dialogue import Dialogue, Json

INSTRUCTION_ROLES = ("system", "developer")
# The thinking tokens that stand for each effort, where a vendor counts them.
BUDGETS = {"none": 0, "minimal": 1024, "low": 2048, "medium": 8192, "high": 16384}


class Api(ABC):
    """Edits, reads and writes request bodies, which never hold the model's name.

    Settings go by their names and shapes in OpenAI's chat API, but that a forced tool is
    `{"name": ...}`. A method raises UnfaithfulError for content that it cannot carry over.
    """

    name: ClassVar[str]  # `LlmCall.api`
    title: ClassVar[str]
    # The dotted path of each setting that differs from OpenAI's in its name alone.
    paths: ClassVar[dict[str, str]]
    # The other paths that `read` and `settings` take in.
    also_read: ClassVar[tuple[str, ...]]
    # The keys that give the model content or abilities, so that no other API can stand in.
    only_here: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def set_prompt(self, body: Json, prompt: str) -> None:
        """Replace the system prompt, or add one."""

    @abstractmethod
    def read(self, body: Json) -> Dialogue:
        """Read the messages and tools. A model's earlier thinking is its own, and is left out."""

    @abstractmethod
    def write(self, dialogue: Dialogue) -> Json:
        """Write a body with no settings. The dialogue's calls have been linked."""

    def settings(self, body: Json) -> Json:
        found = {name: value_at(body, path) for name, path in self.paths.items()}
        return {name: value for name, value in found.items() if value is not None}

    def set(self, body: Json, name: str, value: Any, model: str) -> bool:
        """Set one setting, or remove it for None. Return False if this API has no such thing."""
        if name not in self.paths:
            return value is None
        put(body, self.paths[name], [value] if name == "stop" and isinstance(value, str) else value)
        return True

    def fit_history(self, body: Json, model: str, *, is_new_model: bool) -> Iterator[str]:
        """Make the earlier turns acceptable to the model. Yield a clause for each change."""
        return iter(())

    def unread(self, body: Json) -> Iterator[str]:
        """Yield the path of each value that would be lost in a move to another API."""
        known = {_snake(path) for path in (*self.paths.values(), *self.also_read)}
        holders = {path.rpartition(".")[0] for path in known}
        for key, value in body.items():
            is_holder = _snake(key) in holders and isinstance(value, dict)
            leaves = {f"{key}.{k}": v for k, v in value.items()} if is_holder else {key: value}
            for path, leaf in leaves.items():
                if leaf is not None and _snake(path) not in known | holders:
                    yield path


def _snake(name: str) -> str:
    return re.sub("([A-Z])", r"_\1", name).lower()


def _spelt(holder: Json, key: str) -> str:
    """Google reads `topP` and `top_p` alike, and its clients send both."""
    return _snake(key) if key not in holder and _snake(key) in holder else key


def value_at(body: Any, path: str) -> Any:
    for key in path.split("."):
        body = body.get(_spelt(body, key)) if isinstance(body, dict) else None
    return body


def put(body: Json, path: str, value: Any) -> None:
    """With None, remove the value, and any object that this leaves empty."""
    key, _, rest = path.partition(".")
    key = _spelt(body, key)
    if rest:
        inner = dict(body.get(key) or {})
        put(inner, rest, value)
        value = inner or None
    if value is None:
        body.pop(key, None)
    else:
        body[key] = value


def effort_of(budget: int) -> str:
    return next((name for name, tokens in BUDGETS.items() if budget <= tokens), "high")


def schema_format(schema: Any) -> Json:
    return {"type": "json_schema", "json_schema": {"name": "output", "schema": schema}}


def listed(content: Any) -> list[Json]:
    """Give content that may be a bare text as a list of blocks."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []
