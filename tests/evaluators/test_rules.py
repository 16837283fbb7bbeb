import math

import pytest

from tests.evaluators.scoring import score

RANGE = "{type: range, path: score, min: 0, max: 100}"
NO_OUTREACH = """
type: condition
if: {type: mentions, of: input, kinds: [email, phone], not: true}
then: {type: contains, path: nextAction, any: [call, email], ignore_case: true, not: true}
"""


@pytest.mark.parametrize(
    ("settings", "output", "status"),
    [
        (RANGE, {"score": 0}, "pass"),
        (RANGE, '{"score": 100.0}', "pass"),
        (RANGE, {"score": 100.01}, "fail"),
        (RANGE, {"score": 10**400}, "fail"),
        (RANGE, {"score": True}, "fail"),
        (RANGE, {"score": "50"}, "fail"),
        (RANGE, {"score": math.nan}, "fail"),
        (RANGE, {}, "fail"),
        (RANGE, "prose", "fail"),
        ("{type: range, min: 1}", "42", "pass"),
        ("{type: range, path: 'length(items)', max: 1}", {"items": [1]}, "pass"),
        ("{type: range, path: 'length(items)', max: 1}", {"items": 3}, "fail"),
        ("{type: one_of, path: a.b, values: [x, 1]}", {"a": {"b": 1.0}}, "pass"),
        ("{type: one_of, path: a, values: [x, 1]}", {"a": True}, "fail"),
        ("{type: one_of, path: a, values: [null]}", {"a": None}, "pass"),
        ("{type: one_of, path: a, values: [null]}", {}, "fail"),
        ("{type: one_of, values: [Warm], ignore_case: true}", "WARM", "pass"),
        ("{type: regex, pattern: '^(?!Sorry)\\w+ thoại'}", "Điện thoại", "pass"),
        ("{type: regex, pattern: sorry, ignore_case: true, not: true}", "Sorry!", "fail"),
        ("{type: contains, value: 42}", "It is 42.", "pass"),
        ("{type: contains, value: báo giá}", {"a": "xin báo giá"}, "pass"),
        ("{type: contains, all: [a, z]}", "abc", "fail"),
        ("{type: contains, any: [a, z]}", "abc", "pass"),
        ("{type: contains, path: tpyo, value: x, not: true}", {"typo": "y"}, "fail"),
        ("{type: contains, path: a, value: 'null', not: true}", {"a": None}, "pass"),
        ("{type: length, max: 3}", "你好吗", "pass"),
        ("{type: length, max: 2, unit: words}", "one two three", "fail"),
        ("{type: length, path: tags, min: 1}", {"tags": []}, "fail"),
        ("{type: length, path: tags, min: 1}", {"tags": 7}, "fail"),
    ],
)
def test_rule(settings, output, status):
    result = score(settings, output)
    assert result.status == status, result.reason
    assert status == "pass" or result.reason


def test_an_unknown_cost_is_unscored_not_free():
    cheap = "{type: range, of: trace, path: cost_usd, max: 0.01}"
    assert score(cheap, "x", {"cost_usd": 0.001}).status == "pass"
    assert score(cheap, "x", {"cost_usd": 0.1}).status == "fail"
    assert score(cheap, "x").status == "unscored"


@pytest.mark.parametrize(
    ("settings", "status"),
    [
        ("name: update_crm", "pass"),
        ("name: search", "pass"),
        ("name: refund", "fail"),
        ("name: refund, not: true", "pass"),
        ("name: refund, requested: true", "pass"),
        ("name: update_crm, not: true", "fail"),
        ("name: update_crm, arguments: {lead: {hot: true}}", "pass"),
        ("name: update_crm, arguments: {lead: {hot: 1}}", "fail"),
        ("name: update_crm, arguments: {owner: null}", "fail"),
    ],
)
def test_tool_called(settings, status):
    trace = {
        "tool_calls": [{"name": "update_crm", "arguments": {"lead": {"hot": True, "id": 7}}}],
        "retrievals": [{"name": "search"}],
        "llm_calls": [{"output": [{"role": "assistant", "tool_calls": [{"name": "refund"}]}]}],
    }
    assert score(f"{{type: tool_called, {settings}}}", "x", trace).status == status


def test_no_call_or_email_without_contact_details():
    call, wait = {"nextAction": "Call them"}, {"nextAction": "Ask for contact details"}
    broken = score(NO_OUTREACH, call, input="A quote for 10 people, please")
    assert broken.reason == 'the input has no email or phone, yet nextAction contains "call"'
    assert score(NO_OUTREACH, wait, input="A quote, please").status == "pass"
    for contact in ("Ring 090 123 4567", {"from": "an@example.com"}, "电话13800138000"):
        assert score(NO_OUTREACH, call, input=contact).status == "skipped"
        assert score(NO_OUTREACH, None, {"error": "boom"}, input=contact).status == "skipped"


def test_a_condition_on_the_output_counts_every_case():
    settings = """
    type: condition
    if: {type: one_of, path: label, values: [Cold lead]}
    then: {type: range, path: score, max: 30}
    """
    assert score(settings, {"label": "Cold lead", "score": 90}).status == "fail"
    assert score(settings, {"label": "Warm lead", "score": 90}).status == "pass"


@pytest.mark.parametrize(
    ("settings", "expected", "output", "status"),
    [
        ("", {"a": 1, "b": [2]}, '{"b": [2.0], "a": 1}', "pass"),
        ("", '{"a": 1}', '{ "a":1 }', "pass"),
        ("", {"a": 1}, {"a": True}, "fail"),
        ("", {"a": 1}, {"a": 1, "b": None}, "fail"),
        ("", "1.0", "1", "fail"),
        ("", 42, "42", "pass"),
        ("", False, False, "pass"),
        ("", "", "x", "fail"),
        ("", None, "x", "skipped"),
        ("path: label", "Warm", {"label": "Warm"}, "pass"),
        ("path: label", {"label": "Warm", "score": 1}, '{"label": "Warm"}', "pass"),
        ("path: label", '{"label": "Warm"}', {"label": "Warm"}, "pass"),
        ("path: label", "Warm", "Warm", "fail"),
        ("path: label", {"label": None}, {}, "fail"),
        ("path: label", {"score": 1}, {"label": "Warm"}, "skipped"),
        ("path: tags", ["a"], {"tags": ["a"]}, "pass"),
        ("path: '[0].id'", [{"id": 1, "x": 2}], [{"id": 1}], "pass"),
        ("path: [a, b]", {"a": 1, "b": 2}, {"a": 1, "b": 3}, "fail"),
        ("path: [a, b]", {"a": 1}, {"a": 1, "b": 3}, "pass"),
        ("path: [a, b]", 1, {"a": 1, "b": 1}, "unscored"),
        ("path: a, tolerance: 0.1", 1.0, {"a": 1.1}, "pass"),
        ("path: a, tolerance: 0.1", 1.0, {"a": 1.11}, "fail"),
        ("path: a", 2**53 + 1, {"a": 2**53}, "fail"),
    ],
)
def test_equals(settings, expected, output, status):
    assert score(f"{{type: equals, {settings}}}", output, expected=expected).status == status


def test_any_accepted_answer_will_do():
    equals = "{type: equals, path: label}"
    assert score(equals, {"label": "b"}, expected="a", expected_any=["b"]).status == "pass"
    assert score(equals, {"label": "b"}, expected_any=[{"label": "b"}]).status == "pass"
    assert score(equals, {"label": "c"}, expected="a", expected_any=["b"]).status == "fail"


def test_a_difference_deep_in_a_long_output_is_named():
    def answer(tier):
        return {"text": "word " * 100, "lead": {"tier": tier}}

    result = score("{type: equals}", answer(1), expected=answer(2))
    assert result.reason == "lead.tier is 1; expected 2"
