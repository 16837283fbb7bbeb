"""Contact details, ids and numbers: whether a text has them, and whether the run made them up."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from goldtrace_evaluators.check import Check, Finding, NoValueError, Subject, ValueRule, scored
from goldtrace_evaluators.entities import Sources, find_entities
from goldtrace_evaluators.fields import (
    JmesPath,
    JmesPaths,
    Kind,
    Kinds,
)
from goldtrace_evaluators.registry import evaluator
from goldtrace_evaluators.settings import OnValue, Settings
from goldtrace_evaluators.values import is_number, leaves, prose, show, structured
from goldtrace_schemas.score import Score


def _facts(value: Any) -> list[str]:
    """Texts and numbers, with JSON text opened so that its escapes hide nothing."""
    facts = []
    for leaf in leaves(value):
        if isinstance(inner := structured(leaf), dict | list):
            facts += _facts(inner)
        elif isinstance(leaf, str):
            facts.append(leaf)
        elif is_number(leaf):
            facts.append(str(leaf).removesuffix(".0"))
    return facts


def _of_kinds(text: str, kinds: list[Kind]) -> list[tuple[Kind, str]]:
    """1234567 has the shape of a phone number, and may as well be an amount."""
    numbers = "number" in kinds
    wanted = [*kinds, "phone"] if numbers else kinds
    return [each for each in find_entities(text, numbers=numbers) if each[0] in wanted]


class MentionsSettings(OnValue):
    """The text holds an email address, phone number, URL, id or number."""

    type: Literal["mentions"]
    kinds: Kinds = Field(min_length=1, description="Any one of these is enough.")


@evaluator(MentionsSettings)
class Mentions(ValueRule[MentionsSettings]):
    in_cases = True

    def test(self, value: Any) -> Finding:
        for kind, text in _of_kinds("\n".join(_facts(value)), self.settings.kinds):
            return Finding(True, f"{self.label} has the {kind} {show(text)}")
        return Finding(False, f"{self.label} has no {' or '.join(self.settings.kinds)}")


class GroundedSettings(Settings):
    """The output invents nothing that the input, tool results and retrieved text lack."""

    type: Literal["grounded"]
    path: JmesPath | None = Field(None, description="The part to search for kinds; default: all.")
    kinds: Kinds = Field(["email", "phone", "url", "id"], description="What to look for.")
    fields: JmesPaths = Field([], description="Output fields whose values need a source too.")

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not self.kinds and not self.fields:
            raise ValueError("nothing would be checked; give kinds or fields")
        return self


@evaluator(GroundedSettings)
class Grounded(Check[GroundedSettings]):
    in_cases = True

    def score(self, subject: Subject) -> Score:
        settings = self.settings
        try:
            text = prose(subject.read("output", settings.path))
            fields = [(path, subject.read("output", path)) for path in settings.fields]
        except NoValueError as absent:
            return scored("fail", str(absent))
        entities = _of_kinds(text, settings.kinds)
        claims = [(path, fact) for path, value in fields for fact in _facts(value) if fact.strip()]
        if not entities and not claims:
            return scored("pass")
        sources = _sources(subject)
        invented = [
            f"{kind} {show(entity)}"
            for kind, entity in dict.fromkeys(entities)
            if not sources.has(kind, entity)
        ] + [f"{path} {show(fact)}" for path, fact in claims if not _supports(sources, fact)]
        if not invented:
            return scored("pass")
        return scored(
            "fail", f"not in the input, tool results or retrieved text: {', '.join(invented)}"
        )


def _supports(sources: Sources, fact: str) -> bool:
    if sources.has_phrase(fact):
        return True
    entities = find_entities(fact)
    is_one_entity = len(entities) == 1 and len(entities[0][1]) >= len(fact.strip())
    return is_one_entity and sources.has(*entities[0])


def _sources(subject: Subject) -> Sources:
    trace, earlier = subject.trace, subject.case.earlier_turns
    before = [turn.recorded for turn in earlier if turn.recorded]
    material = [
        subject.case.input,
        [turn.input for turn in earlier],
        [call.result for each in before for call in (*each.tool_calls, *each.retrievals)],
        [call.result for call in (*trace.tool_calls, *trace.retrievals)],
        [[found.id, found.content] for call in trace.retrievals for found in call.documents],
        [m.content for call in trace.llm_calls for m in call.messages if m.role == "tool"],
    ]
    return Sources("\n".join(_facts(material)))
