"""How findings become verdicts, and verdicts an exit code."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from goldtrace_schemas.run import Quote, RuleResult, Verdict


class Finding(NamedTuple):
    verdict: Verdict
    explanation: str
    checked: bool = True
    quotes: tuple[Quote, ...] = ()

    def quoting(self, case_id: str, text: str) -> "Finding":
        """End the sentence with text from a case, marked so that it is erased with the case."""
        start, text = len(self.explanation) + 2, text.rstrip(".")
        quote = Quote(case_id=case_id, start=start, end=start + len(text))
        return self._replace(
            explanation=f"{self.explanation}: {text}.", quotes=(*self.quotes, quote)
        )

    def for_rule(self, *, blocking: bool) -> "Finding":
        return self._replace(verdict="warn") if self.verdict == "block" and not blocking else self


def unchecked(explanation: str) -> Finding:
    return Finding("warn", explanation, checked=False)


def case_rule(
    name: str,
    kind: Literal["critical", "sign_off", "coverage"],
    limit: str,
    finding: Finding,
    *,
    blocking: bool = True,
) -> RuleResult:
    """The result of a rule that has no measure to show."""
    fields = finding.for_rule(blocking=blocking)._asdict()
    return RuleResult(name=name, kind=kind, limit=limit, unit="cases", blocking=blocking, **fields)


def worst(rules: Iterable[RuleResult]) -> Verdict:
    verdicts = {rule.verdict for rule in rules}
    return "block" if "block" in verdicts else "warn" if "warn" in verdicts else "pass"


def is_undecided(rules: Iterable[RuleResult]) -> bool:
    return any(rule.blocking and not rule.checked for rule in rules)


def exit_code(rules: Sequence[RuleResult], *, fail_on: str = "block") -> int:
    verdict = worst(rules)
    if verdict == "block":
        return 1
    if is_undecided(rules):
        return 3
    return 1 if verdict == fail_on else 0
