import re

import pytest

from goldtrace_evaluators.stand_ins import MARKS
from goldtrace_traces.redaction import RedactionRules, Redactor
from tests.evaluators.scoring import score

KEY = "a key of enough characters"
REDACTOR = Redactor(RedactionRules(emails=True, phones=True), KEY.encode())
VALUES = [
    ("secrets", "4242 4242 4242 4242", "5555 5555 5555 4444"),
    ("secrets", "sk-proj-" + "a1B2" * 6, "sk-proj-" + "c3D4" * 6),
    ("emails", "ann@example.com", "bob@example.com"),
    ("phones", "+84 90 123 4567", "+84 90 765 4321"),
]


@pytest.fixture(autouse=True)
def no_key(monkeypatch, tmp_path):
    monkeypatch.setenv("GOLDTRACE_HOME", str(tmp_path))
    monkeypatch.delenv("GOLDTRACE_REDACT_KEY", raising=False)


def answer(approved, output):
    return score({"type": "equals"}, output, expected=REDACTOR.redact_text(approved))


def action(approved, actual):
    def run(value):
        return {"tool_calls": [{"name": "send", "arguments": {"to": value}, "writes": True}]}

    recorded = run(REDACTOR.redact_text(approved))
    return score({"type": "actions"}, "", run(actual), recorded=recorded)


@pytest.mark.parametrize("compare", [answer, action])
@pytest.mark.parametrize(("kind", "value", "other"), VALUES)
def test_a_redacted_value_matches_only_the_value_it_stands_for(
    compare, kind, value, other, tmp_path
):
    (tmp_path / "redaction.key").write_text(KEY)
    assert re.search(MARKS[kind], REDACTOR.redact_text(value))
    assert compare(f"Use {value}", f"Use {value}").status == "pass"
    assert compare(f"Use {value}", f"Use {other}").status == "fail"
    assert compare(f"Use {value}", f"Avoid {value}").status == "fail"


@pytest.mark.parametrize("compare", [answer, action])
@pytest.mark.parametrize(("kind", "value", "other"), VALUES)
def test_without_the_key_only_the_rest_can_be_compared(compare, kind, value, other, tmp_path):
    unsure = compare(f"Use {value}", f"Use {other}")
    assert unsure.status == "unscored"
    assert "GOLDTRACE_REDACT_KEY" in unsure.reason
    assert compare(f"Use {value}", f"Avoid {value}").status == "fail"
    assert not (tmp_path / "redaction.key").exists()


def test_a_rule_that_forbids_a_value_sees_the_real_one(monkeypatch):
    monkeypatch.setenv("GOLDTRACE_REDACT_KEY", KEY)
    output = "Use 4242 4242 4242 4242"
    checks = [{"type": "equals"}, {"type": "contains", "value": "4242", "not": True}]
    result = score(
        {"type": "case_checks"}, output, expected=REDACTOR.redact_text(output), checks=checks
    )
    assert (result.status, result.reason) == ("fail", 'the output contains "4242"')
