import subprocess
import sys
import unicodedata

import pytest

from goldtrace_evaluators.arguments import differences, same_arguments, same_write


@pytest.mark.parametrize(
    ("name", "approved", "actual"),
    [
        ("amount", 41.5, "41.50"),
        ("amount", 0.3, 0.1 + 0.2),
        ("amount", 5, 5.0),
        ("name", "Nguyễn Văn An", unicodedata.normalize("NFD", "Nguyễn\u00a0Văn An")),
        ("name", "O'Brien", "O\u2019Brien"),
        ("memo", "Refund of $1,041.50 for ORD-10020.", "ORD-10020: we paid back 1041.5 dollars"),
        ("memo", "Damaged item", "The item arrived broken"),
        ("emailBody", "Your two bags fly on 2024-05-20.", "On May 20th, 2024, your 2 bags fly."),
        ("why", "The customer was charged twice by mistake", "We billed them double"),
        ("note", "已为订单A1001退款200元", "订单A1001的200元已经退回"),
        ("note", "Đã hoàn 150.000đ cho khách", "Khách nhận lại 150000 đồng"),
        ("body", "Your loan was denied.", "Sadly we can't approve your loan."),
        ("body", "We approved the refund.", "The refund was not declined, but accepted."),
        ("body", "We cannot refund your order.", "Your refund was declined."),
        ("memo", "The parcel did not arrive on time", "The parcel arrived late"),
        ("memo", "Refund issued", "Refund issued, no action needed"),
        ("memo", "Cancelled as asked", "I confirm that the booking is cancelled"),
        ("note", "Please call back ASAP", "Please phone the customer soon"),
    ],
)
def test_arguments_that_a_person_would_call_the_same(name, approved, actual):
    assert same_arguments({name: approved}, {name: actual})


@pytest.mark.parametrize(
    ("name", "approved", "actual"),
    [
        ("amount", 41.5, 4150),
        ("notify", True, 1),
        ("account", 10**18 + 1, 10**18),
        ("zip", "01234", "1234"),
        ("memo", "Refund of 41.50 for the kettle", "Refund of 4,150 for the kettle"),
        ("memo", "Refund for ORD-10020", "Refund for INV-10020"),
        ("memo", "Adjust the balance by -20", "Adjust the balance by 20"),
        ("memo", "Move them to seat 12A", "Move them to seat 12B"),
        ("memo", "Rebook the flight to JFK", "Rebook the flight to LAX"),
        ("memo", "Write to ann@example.com today", "Write to bob@example.com today"),
        ("body", "Your loan has been approved. Thanks!", "Thank you. We have denied your loan."),
        ("body", "Good news: we approved your claim.", "We are unable to accept that claim."),
        ("body", "Your order has shipped.", "Your order hasn't yet shipped."),
        ("body", "We will not charge your card.", "We will charge your card."),
        ("body", "Your flight is confirmed.", "Your flight is cancelled."),
        ("note", "Chúng tôi sẽ hoàn tiền cho bạn", "Chúng tôi sẽ không hoàn tiền cho bạn"),
        ("note", "我们可以为您退款", "我们不可以为您退款"),
        ("memo", "Refund for the damaged item", ""),
        ("memo", "Refund for the damaged item", None),
        ("note", "已为订单A1001退款200元", "已为订单A1001退款2000元"),
        ("reason", "no longer needed", "ordered by mistake"),
        ("text", "delete from orders where paid is null", "delete from orders where paid is true"),
        ("q", "UPDATE users SET active = false", "UPDATE users SET active = true"),
        ("q", "UPDATE users SET name = 'a'", "UPDATE users SET name = \u2018a\u2019"),
        ("content", "def f(a, b):\n    return a + b", "def f(a, b):\n    return a - b"),
        ("run", "rm -rf build and all of that", "rm -rf data and all of that"),
        ("ship", "12 Rue de la Paix, Paris, France", "12 Rue de la Gare, Paris, France"),
        ("ship", "北京市朝阳区建国路88号", "上海市黄浦区南京路88号"),
        ("who", "Maria del Carmen Garcia Lopez", "Maria del Carmen Garcia Perez"),
        ("address", "the old mill on the green", "the new mill on the green"),
        ("seats", ["1A", "1B"], ["1A"]),
    ],
)
def test_arguments_that_differ(name, approved, actual):
    assert [each.argument for each in differences({name: approved}, {name: actual})] == [name]


@pytest.mark.parametrize(
    ("rule", "approved", "actual", "wrong"),
    [
        ("ignore_case", "Straße", "STRASSE", "Gasse"),
        ("any_order", [1, 2, 2], [2, 1, 2], [1, 1, 2]),
        ({"tolerance": 0.01}, 41.5, 41.51, 41.52),
        ("prose", "Late 2", "Arrived 2 days late", "Late 3"),
    ],
)
def test_a_rule_loosens_one_argument(rule, approved, actual, wrong):
    def call(value):
        return {"items": [{"part": value}]}

    assert not same_arguments(call(approved), call(actual))
    assert same_arguments(call(approved), call(actual), {"items.part": rule})
    assert not same_arguments(call(approved), call(wrong), {"items.part": rule})


def test_exact_forbids_rewording_and_ignore_leaves_an_argument_out():
    assert not same_arguments({"memo": "Damaged item"}, {"memo": "Broken item"}, {"memo": "exact"})
    assert same_arguments({"id": 1, "key": "a"}, {"id": 1}, {"key": "ignore"})


def test_absent_arguments():
    assert same_arguments(None, {"any": 1})
    assert same_arguments('{"id": 1}', {"id": 1, "note": None})
    assert not same_arguments({"id": 1}, {"id": 1, "force": True})
    assert not same_arguments({"id": 1}, None)


def test_a_worker_can_import_the_comparison_without_pydantic():
    code = "import sys, goldtrace_evaluators.arguments; sys.exit('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


FIRST, SECOND = "0b6f1c1e-7d0a-4c56-9a51-3f1f1a2b3c4d", "9d2e4a77-1b3c-4e0f-8a6d-5c4b3a291807"


@pytest.mark.parametrize(
    ("name", "recorded", "new", "fits"),
    [
        ("key", FIRST, SECOND, True),
        ("requestId", "r-1", "r-2", True),
        ("sent", "2026-03-01T10:00:07Z", "2026-03-01T10:00:00Z", True),
        ("to", "redacted-abcdefghijkl@example.com", "ann@example.com", True),
        ("start", "2026-03-01T10:00:00Z", "2026-03-01T10:05:00Z", False),
        ("order_id", "ORD-10020", "ORD-10021", False),
        ("amount", 41.5, 4150, False),
    ],
)
def test_a_write_may_differ_only_in_what_the_run_made_up(name, recorded, new, fits):
    assert same_write({name: recorded}, {name: new}, "Help me") is fits
    assert not same_write({name: recorded}, {name: new}, ["Help me", {"read": recorded}])
