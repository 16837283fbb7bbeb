import json
import random
import re
import unicodedata

import pytest

from goldtrace_evaluators.patterns import linear_search, python_search
from tests.evaluators.scoring import score


def decomposed(text):
    return unicodedata.normalize("NFD", text)


def regex(pattern, **more):
    return {"type": "regex", "pattern": pattern, **more}


def contains(value, **more):
    return {"type": "contains", "value": value, **more}


CHINESE = "您的订单已经发货，预计三天后送达。"
HOLDS = [
    (contains("hoàn tiền"), decomposed("Đơn hàng đã được hoàn tiền")),
    (contains(decomposed("hoàn tiền")), "Chúng tôi sẽ hoàn tiền"),
    (contains("hoàn tiền"), json.dumps({"reply": "sẽ hoàn tiền"})),
    (contains("10 €"), "Prix : 10\u00a0€"),
    (contains("10\u202f€"), "Prix : 10 €"),
    (contains("can't help"), "I can\u2019t help"),
    (contains("refund"), "a re\u00adfund"),
    (contains("VIP(1)"), "您是ＶＩＰ（１）"),
    (contains("Hauptstraße", ignore_case=True), "HAUPTSTRASSE 5"),
    (contains("iade", ignore_case=True), "İade onaylandı"),
    (contains("ONAYLANDI", ignore_case=True), "İade onaylandı"),
    ({"type": "one_of", "values": ["Hủy đơn"]}, decomposed("Hủy đơn")),
    ({"type": "one_of", "values": ["好的"], "match": "fuzzy"}, "好、的。"),
    ({"type": "length", "max": 7}, decomposed("Hủy đơn")),
    ({"type": "length", "unit": "words", "min": 15, "max": 15}, CHINESE),
    ({"type": "length", "unit": "words", "min": 3, "max": 3}, decomposed("Tôi\u00a0muốn – hủy")),
    (regex(r"\bÜberweisung\b"), "Wir prüfen die Überweisung"),
    (regex(r"\b(đã|đã được)\b hoàn"), decomposed("Đơn đã được hoàn")),
    (regex(r"(?m)^\bđơn\b$"), "hủy\nđơn\nnày"),
    (regex(r"\b发货\b"), CHINESE),
    (regex(r"\bVIP\b"), "您是VIP客户"),
    (regex(r"^\w+ \w{4}$"), decomposed("hoàn tiền")),
    (regex("（已退款）"), "订单（已退款）"),
    (regex("can[\u2019]t"), "I can't"),
    (regex("straße", ignore_case=True), "STRASSE"),
]
FAILS = [
    (contains("hoa"), decomposed("hoàn tiền")),
    (contains("ban"), "bán"),
    (contains("102"), "10²"),
    (contains("Straße"), "STRASSE"),
    ({"type": "length", "unit": "words", "max": 5}, CHINESE),
    (regex(r"\bho\b"), decomposed("hoàn tiền")),
    (regex(r"\bn\b"), "hoàn tiền"),
    (regex(r"\bberweisung\b"), "die Überweisung"),
    (regex("（已退款）"), "已退款"),
]


@pytest.mark.parametrize(
    ("rule", "output", "holds"),
    [*((*each, True) for each in HOLDS), *((*each, False) for each in FAILS)],
)
def test_a_rule_reads_text_as_a_person_would_in_a_suite_and_in_a_case(rule, output, holds):
    for negated in (False, True):
        asked = rule | {"not": negated}
        wanted = "pass" if holds != negated else "fail"
        assert score(asked, output).status == wanted
        assert score({"type": "case_checks"}, output, checks=[asked]).status == wanted


def test_an_expected_answer_is_compared_in_the_same_way():
    expected = {"reply": "Đã hủy, it's done"}
    output = {"reply": decomposed("Đã\u00a0hủy, it\u2019s done")}
    assert score({"type": "equals"}, output, expected=expected).status == "pass"
    assert score({"type": "equals"}, {"reply": "Đa huy, it's done"}, expected=expected).status == (
        "fail"
    )


def test_both_engines_find_the_same_word_boundaries():
    chance = random.Random(0)
    atoms = [r"\b", r"\b", r"\B", "a", "đ", "货", " ", ".", r"\w+", "[ađ]*", "(a|đa)", "^", "[^a]"]
    for _ in range(300):
        pattern = "".join(chance.choices(atoms, k=4))
        ours, python = linear_search(pattern, False), python_search(pattern, False)
        for _ in range(5):
            text = "".join(chance.choices("ađ货 .\n", k=6)) + "đ"
            assert ours(text) == python(text), (pattern, text)
            if "货" not in text:
                assert (python(text) is None) == (re.search(pattern, text) is None)
