"""What a model's name tells about it. A name that fits no pattern tells nothing."""

import re

_MAKERS = {
    "openai": r"(ft:)?(gpt-(?!oss)|chatgpt-|o\d)",
    "anthropic": r"claude-",
    "google": r"(models/)?gemini-",
    "bedrock": r"arn:aws|([a-z-]+\.)?(anthropic|amazon|meta|mistral|cohere|ai21|deepseek|openai"
    r"|qwen|writer|google)\.[a-z]",
}


def maker_of(model: str | None) -> str | None:
    """Name the vendor whose own API knows a model by this name."""
    return next((name for name, start in _MAKERS.items() if re.match(start, model or "")), None)


def gpt_version(model: str) -> float | None:
    found = re.search(r"(?:^|[/:])gpt-(\d(?:\.\d)?)(?!\d)", model)
    return float(found[1]) if found else None


def gemini_version(model: str) -> float | None:
    found = re.search(r"gemini-(\d(?:\.\d)?)", model)
    return float(found[1]) if found else None


def claude_version(model: str) -> tuple[int, int] | None:
    found = re.search(r"claude-(?:[a-z]+-)?(\d)(?:[-.](\d)(?!\d))?", model)
    return (int(found[1]), int(found[2] or 0)) if found else None


def reasons(model: str) -> bool:
    """Whether it is one of OpenAI's reasoning models, which refuse the sampling settings."""
    is_new = (gpt_version(model) or 0) >= 5 and "chat" not in model
    return is_new or bool(re.search(r"(^|[/:])o\d", model))


def thinks_unasked(model: str) -> bool:
    """Whether it may think, and so use up the output's cap, when no setting asks it to."""
    is_open = re.search(r"gpt-oss|deepseek[-.](r1|reasoner)|qwen3|magistral|thinking", model, re.I)
    is_new = (gemini_version(model) or 0) >= 2.5 or (claude_version(model) or (0, 0)) >= (5, 0)
    return reasons(model) or is_new or bool(is_open)


def never_thinks(model: str) -> bool:
    is_old = (gemini_version(model) or 9) < 2.5 or (claude_version(model) or (9, 0)) < (3, 7)
    return is_old or (gpt_version(model) is not None and not reasons(model))


def needs_signatures(model: str) -> bool:
    return (gemini_version(model) or 0) >= 3


def keeps_tools_from_chat(model: str) -> bool:
    """Whether the chat completions API takes its tools only while its reasoning is off."""
    return reasons(model) and (gpt_version(model) or 0) >= 5.4
