"""Fine-tuning files, whose last reply becomes the expected answer to all that came before."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from goldtrace_curation.formats.rows import Notes, Row
from goldtrace_curation.formats.tools import Shape

Fields = dict[str, Any]

_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant"}


def recognizes(shape: Shape) -> bool:
    return _reader(shape) is not None and not shape.columns


def convert(rows: Iterable[Row], shape: Shape, notes: Notes) -> Iterator[Row]:
    read = _reader(shape)
    assert read
    for row in rows:
        rest = {key.lower(): value for key, value in row.require_object().value.items()}
        try:
            fields = read(rest)
        except (KeyError, TypeError, AttributeError) as error:
            raise row.mistake(
                "this is not a fine-tuning example like the file's others. Mend or remove it."
            ) from error
        if fields.get("expected") is None:
            notes.add("Has no final reply, so nothing is expected", row.where)
        yield row._replace(converted=rest | fields)


def _reader(shape: Shape) -> Callable[[Fields], Fields] | None:
    """Choose the function that takes an example's own keys out of a row, and returns its fields."""
    if shape.keys >= {"input", "preferred_output"}:
        return _preference
    if shape.keys >= {"instruction", "output"} and "expected" not in shape.keys:
        return _instruction
    if shape.has_input or "inputs" in shape.keys:
        return None
    readers = {
        ("messages",): _chat,
        ("contents",): _gemini,
        ("conversations",): _sharegpt,
        ("prompt", "completion"): lambda row: _pair(row, "completion"),
        ("prompt", "chosen"): lambda row: _pair(row, "chosen"),
    }
    return next((read for keys, read in readers.items() if shape.keys.issuperset(keys)), None)


def _chat(row: Fields) -> Fields:
    """Read OpenAI's messages, or those of Anthropic and Bedrock, whose system prompt is apart."""
    system = row.pop("system", None)
    opening = [{"role": "system", "content": _text(system)}] if system else []
    return _split([*opening, *_messages(row.pop("messages"))])


def _gemini(row: Fields) -> Fields:
    system = row.pop("systeminstruction", None) or row.pop("system_instruction", None)
    turns = [*([system | {"role": "system"}] if system else []), *row.pop("contents")]
    roles = ("assistant" if turn.get("role") == "model" else turn.get("role") for turn in turns)
    return _split(
        [
            {"role": role or "user", "content": _text(turn["parts"])}
            for role, turn in zip(roles, turns, strict=True)
        ]
    )


def _sharegpt(row: Fields) -> Fields:
    row["messages"] = [
        {"role": _SHAREGPT_ROLES.get(turn["from"], turn["from"]), "content": turn["value"]}
        if "from" in turn
        else turn
        for turn in _messages(row.pop("conversations"))
    ]
    return _chat(row)


def _preference(row: Fields) -> Fields:
    given = dict(row.pop("input"))
    row.pop("non_preferred_output", None)
    row.update({key: value for key, value in given.items() if key != "messages"})
    return _split([*_messages(given["messages"]), *_messages(row.pop("preferred_output"))])


def _instruction(row: Fields) -> Fields:
    parts = row.pop("instruction"), row.pop("input", None)
    return {"input": "\n\n".join(filter(None, parts)), "expected": row.pop("output", None)}


def _pair(row: Fields, answer_key: str) -> Fields:
    prompt, answer = row.pop("prompt"), row.pop(answer_key, None)
    row.pop("rejected", None)
    match answer:
        case [*_, {"role": "assistant"} as reply]:
            answer = _answer(reply)
    return {"input": prompt, "expected": answer}


def _messages(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError
    return value


def _split(messages: list[Any]) -> Fields:
    match messages:
        case [*earlier, {"role": "assistant"} as reply] if earlier:
            return {"input": earlier, "expected": _answer(reply)}
    return {"input": messages}


def _answer(reply: Fields) -> Any:
    calls = reply.get("tool_calls")
    return {"tool_calls": calls} if calls else _text(reply.get("content"))


def _text(content: Any) -> Any:
    """Join content that is all text parts. Anything else, such as an image, stays as it is."""
    if isinstance(content, list) and all(isinstance(part.get("text"), str) for part in content):
        return "".join(part["text"] for part in content)
    return content
