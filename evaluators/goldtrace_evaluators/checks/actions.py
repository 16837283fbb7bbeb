"""What the workflow did, against what the approved trace did. See docs/evaluators.md."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, FiniteFloat, model_validator

from goldtrace_evaluators.actions.approved import (
    approved_calls,
    approves_actions,
    calls_of,
    declared_parameters,
    prose_in,
    recorded_calls,
    took_effect,
)
from goldtrace_evaluators.actions.comparison import (
    CallComparison,
    Compared,
    extra,
    mark_different,
    mark_out_of_order,
)
from goldtrace_evaluators.actions.order import too_early
from goldtrace_evaluators.actions.variation import Variation
from goldtrace_evaluators.arguments import ArgumentRules, rewordings, rule_of
from goldtrace_evaluators.check import Check, Context, Subject, scored
from goldtrace_evaluators.checks.judged import judge_identity
from goldtrace_evaluators.fields import Text
from goldtrace_evaluators.judging.endpoint import Endpoint
from goldtrace_evaluators.registry import evaluator
from goldtrace_evaluators.settings import Settings
from goldtrace_schemas.case import Case
from goldtrace_schemas.score import Score
from goldtrace_schemas.trace import ToolCall
from goldtrace_schemas.wording import suggest

SAME_MEANING = (
    "The output is the text of a tool's argument. It means the same as `expected`, in any wording. "
    "It fails if it contradicts that text, or adds or leaves out a fact, a name or a promise."
)
NO_CONTRADICTION = (
    "The output is the text of a tool's argument, and `expected` is the approved text. It fails "
    "only if it gives another decision or outcome, names another person or thing, or makes a "
    "promise that `expected` does not. Wording, tone and detail may differ."
)
# A call with wrong arguments leaves the approved one undone, so it counts as missing too.
FAILURES = {
    "missing": ["missing"],
    "extra": ["extra"],
    "differs": ["missing", "arguments"],
    "out_of_order": ["order"],
}


class Tolerance(Settings):
    tolerance: FiniteFloat = Field(ge=0, description="How far a number may differ.")


def _known_rule(rule: Any) -> Any:
    if not (rule in _NAMED_RULES if isinstance(rule, str) else isinstance(rule, dict | Tolerance)):
        hint = suggest(str(rule), [*_NAMED_RULES, "{tolerance: 0.01}"])
        raise ValueError(f"{rule!r} is no rule for an argument. {hint}")
    return rule


_NAMED_RULES = ("ignore", "exact", "prose", "judge", "ignore_case", "any_order")
ArgumentRule = Annotated[
    Literal["ignore", "exact", "prose", "judge", "ignore_case", "any_order"] | Tolerance,
    BeforeValidator(_known_rule),
]
Chain = Annotated[list[Text], Field(min_length=2)]


class ActionsSettings(Endpoint):
    """The workflow makes the writes that were approved. A `model` judges reworded prose."""

    type: Literal["actions"]
    tools: Literal["all"] | list[Text] = Field([], description="Reads to compare too, or `all`.")
    ignore: list[Text] = Field([], description="Tools to leave out, such as one that logs.")
    match: Literal["equal", "subset", "superset"] = Field(
        "equal", description="`subset` allows missing calls, and `superset` extra ones."
    )
    order: Literal["any", "approved"] | Chain | list[Chain] = Field(
        "any", description="`approved`, or tools of which each needs the one before it."
    )
    arguments: dict[Text, dict[Text, ArgumentRule]] = Field(
        {}, description="By tool and then by argument: how it is compared."
    )

    @model_validator(mode="after")
    def _has_a_judge(self) -> Self:
        if not self.model and any("judge" in rules.values() for rules in self.arguments.values()):
            raise ValueError("an argument's rule is `judge`, so give the judge's `model`")
        return self

    def argument_rules(self) -> dict[str, ArgumentRules]:
        """Give the rules of each tool as plain JSON."""
        rules: dict[str, ArgumentRules] = self.model_dump(include={"arguments"})["arguments"]
        return rules

    def chains(self) -> list[list[str]]:
        if isinstance(self.order, str):
            return []
        names = [each for each in self.order if isinstance(each, str)]
        return [names] if names else [each for each in self.order if isinstance(each, list)]


@evaluator(ActionsSettings)
class Actions(Check[ActionsSettings]):
    layer = "golden"
    needs_expected = True
    reads_output = False

    def __init__(self, settings: ActionsSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.instant = not settings.model
        self._judges = context.judges
        self._chains = settings.chains()
        self.study([], ())

    def identity(self) -> dict[str, Any]:
        own = self.settings.model_dump(
            mode="json", exclude=set(Endpoint.model_fields), exclude_defaults=True
        )
        criteria = f"{SAME_MEANING} {NO_CONTRADICTION}"
        return own | (judge_identity(self.settings, criteria) if self.settings.model else {})

    def study(self, cases: Sequence[Case], writers: Collection[str]) -> None:
        self._writers = {*writers, *(call.name for call in recorded_calls(cases) if call.writes)}
        declared = declared_parameters(cases)
        self._defaults = {
            tool: {name: each["default"] for name, each in parameters.items() if "default" in each}
            for tool, parameters in declared.items()
        }
        # A choice from a list is never prose, however many words it has.
        self._rules: dict[str, ArgumentRules] = {
            tool: {name: "exact" for name, each in parameters.items() if "enum" in each}
            for tool, parameters in declared.items()
        }
        for tool, rules in self.settings.argument_rules().items():
            self._rules[tool] = {**self._rules.get(tool, {}), **rules}
        approved = [self._approved(case, self._writers) for case in cases]
        self._variation = Variation(approved)
        asked = self._chains or any(case.expected_actions is not None for case in cases)
        self.idle = not (asked or any(approved))

    def learn(self, baseline: Iterable[tuple[str, Score]]) -> bool:
        return self._variation.learn((case_id, score.calls) for case_id, score in baseline)

    def skip_reason(self, case: Case) -> str | None:
        if self._chains or approves_actions(case):
            return None
        return "the case has neither an approved trace nor `expected_actions`"

    def judge_calls(self, case: Case) -> int:
        if not self.settings.model:
            return 0
        return sum(
            len(prose_in(call, self._rules.get(call.name, {})))
            for call in self._approved(case, self._writers)
        )

    def unchecked(self, cases: Sequence[Case]) -> Iterator[str]:
        settings = self.settings
        known = {call.name for call in recorded_calls(cases)} | self._writers
        known |= {action.name for case in cases for action in case.expected_actions or []}
        reads = [] if settings.tools == "all" else settings.tools
        named = [*reads, *settings.arguments, *(name for chain in self._chains for name in chain)]
        for name in dict.fromkeys(named) if known else ():
            if name not in known:
                yield f"`actions` names the tool {name}, which no case has. {suggest(name, known)}"

    def score(self, subject: Subject) -> Score:
        calls = calls_of(subject.trace)
        has_approval = approves_actions(subject.case)
        compared = self._compare(subject, calls) if has_approval else []
        for chain in self._chains:
            if early := too_early(calls, chain):
                call, problem = early
                entry = next((each for each in compared if each.call is call), None)
                if entry is None:
                    compared.append(entry := extra(call))
                    entry.pair.status, entry.problem = "out_of_order", None
                mark_out_of_order(entry, problem)
        verdicts = [] if any(each.problem for each in compared) else self._judge(subject, compared)
        if problems := [each.problem for each in compared if each.problem]:
            score = scored("fail", "; ".join(problems))
        else:
            unsure = next((each for each in verdicts if each.status == "unscored"), None)
            score = scored("unscored", unsure.reason) if unsure else scored("pass")
        score.calls = [each.pair for each in compared]
        score.failures = sorted({kind for p in score.calls for kind in FAILURES.get(p.status, [])})
        if costs := [each.cost_usd for each in verdicts if each.cost_usd is not None]:
            score.cost_usd = sum(costs)
        return score

    def _compare(self, subject: Subject, calls: list[ToolCall]) -> list[Compared]:
        case, settings = subject.case, self.settings
        # The candidate's code may say that a tool writes where the recording does not.
        writers = self._writers | {call.name for call in calls if call.writes}
        approved = self._approved(case, writers)
        listed = {action.name for action in case.expected_actions or []} - set(settings.ignore)
        made = [
            call
            for call in calls
            if (call.name in listed or self._counts(call, writers)) and took_effect(call)
        ]
        if not (approved or made):
            return []
        comparison = CallComparison(
            case, subject.trace, self._rules, self._defaults, self._variation
        )
        compared = comparison.compare(approved, made, in_order=settings.order == "approved")

        def is_allowed(each: Compared) -> bool:
            if each.call is None:
                return settings.match == "subset" or self._is_repeat(each, compared, writers)
            if each.pair.status != "extra":
                return False
            # A list of expected actions need not hold every read.
            is_unlisted_read = case.expected_actions is not None and each.call.name not in writers
            return (
                settings.match == "superset"
                or is_unlisted_read
                or self._is_repeat(each, compared, writers)
            )

        return [each for each in compared if not is_allowed(each)]

    def _is_repeat(self, lone: Compared, compared: list[Compared], writers: set[str]) -> bool:
        """Reading the same thing once or twice comes to the same."""
        tool = lone.pair.tool
        arguments = lone.pair.actual if lone.call else lone.pair.approved
        return tool not in writers and any(
            pair.tool == tool
            and pair.status == "same"
            and arguments in (pair.approved, pair.actual)
            for pair in (each.pair for each in compared)
        )

    def _approved(self, case: Case, writers: set[str]) -> list[ToolCall]:
        calls = approved_calls(case, lambda call: self._counts(call, writers))
        return [call for call in calls if call.name not in self.settings.ignore]

    def _counts(self, call: ToolCall, writers: set[str]) -> bool:
        tools = self.settings.tools
        is_compared = call.writes or call.name in writers or tools == "all" or call.name in tools
        return is_compared and call.name not in self.settings.ignore

    def _judge(self, subject: Subject, compared: list[Compared]) -> list[Score]:
        """Ask about each reworded text, and mark those that fail."""
        verdicts = []
        for each in compared if self.settings.model else ():
            pair, rules = each.pair, self._rules.get(each.pair.tool, {})
            for text in rewordings(pair.approved, pair.actual, rules):
                is_strict = rule_of(text.argument, rules) == "judge"
                criterion = SAME_MEANING if is_strict else NO_CONTRADICTION
                material = {
                    "input": subject.case.input,
                    "expected": text.approved,
                    "output": text.actual,
                }
                verdicts.append(self._judges.ask(self.settings, criterion, material))
                if verdicts[-1].status == "fail":
                    mark_different(each, [text], f"{text.argument}: {verdicts[-1].reason}")
                    return verdicts
        return verdicts
