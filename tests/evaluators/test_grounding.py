import pytest

from goldtrace_evaluators.entities import find_entities
from tests.evaluators.scoring import score

GROUNDED = "{type: grounded}"


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("An.Tran@Example.com", "Write to an.tran@example.com."),
        ("0901234567", "Call 090 123 4567."),
        ("090.123.4567", "Call +84 90 123 4567"),
        ("+84 90 123 4567", "Call (090) 123-4567"),
        ("+44 (0)20 7946 0958", "Call +442079460958"),
        ("(415) 555-0134", "Call +1 415‑555‑0134"),
        ("(415) 555-0134", "Call 1-415-555-0134"),
        ("+1 415 555 0134", "Call 415.555.0134"),
        ("电话：１３８００１３８０００，谢谢", "请致电138-0013-8000。"),
        ("Call 0901234567 10 people", "0901234567"),
        ("0901234567", "Call 0901234567 3 times"),
        ("0901234567, 0287654321", "0901234567 0287654321"),
        ({"phone": 4155550134}, "415-555-0134"),
        ("see example.com/Pricing", "(https://www.example.com/pricing/)"),
        ("https://example.com/docs", "See [the docs](https://example.com/docs)."),
        ("an@example.com", "https://example.com"),
        ("order ord10023", "Order ORD-10023 has shipped"),
        ("order 10023", "Order #10023"),
    ],
)
def test_reformatting_is_not_invention(source, output):
    assert find_entities(output)
    result = score(GROUNDED, {"reason": output}, input=source)
    assert result.status == "pass", result.reason


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("joan@example.com", "an@example.com"),
        ("an@example.com.vn", "an@example.com"),
        ("0901234567", "0901234568"),
        ("0901234567", "0911234567"),
        ("+84 90 123 4567", "+1 90 123 4567"),
        ("0901234567", "0901234567 0287654321"),
        ("nothing", "Call 555-0134"),
        ("nothing", "Gọi 1900 1234"),
        ("nothing", "Call +33 6 12 34 56 78"),
        ("nothing", "Call +34 612 345 678"),
        ("https://example.com/docs", "https://example.com/docs/pricing"),
        ("https://notexample.com", "https://example.com"),
        ("ORD-100234", "ORD-10023"),
        ("nothing", "customer cus_9s6XKzkNRiz8i3"),
        ("nothing", "123e4567-e89b-12d3-a456-426614174000"),
    ],
)
def test_invention_fails(source, output):
    assert score(GROUNDED, output, input=source).status == "fail"


@pytest.mark.parametrize(
    "text",
    [
        "On 2026-03-14 10:30 or 14.03.2026, or 2026-03-14T10:30:00Z",
        "It costs 1.500.000 or 2 000 000, 1500000đ, $1234567 or 3.14159265",
        "A 10-person B2B team, 24/7, GPT-4o, mid-2026, 2025-2026, 1000-5000 seats",
        "Steps 1 2 3 4 5 6 7 on 192.168.10.100",
    ],
)
def test_dates_amounts_and_words_are_not_contact_details(text):
    assert find_entities(text) == []


def test_tool_results_and_documents_are_sources_but_tool_arguments_are_not():
    trace = {
        "tool_calls": [
            {"name": "t", "arguments": "c@example.com", "result": '{"x": "hi\\na@example.com"}'}
        ],
        "retrievals": [{"name": "r", "documents": [{"content": "b@example.com"}]}],
    }
    result = score(GROUNDED, "a@example.com b@example.com c@example.com", trace)
    assert result.reason.endswith('text: email "c@example.com"')


@pytest.mark.parametrize(
    ("source", "output", "status"),
    [
        ("It costs $40.", "$40.00, or 40 dollars.", "pass"),
        ("It costs $40.", "$10.", "fail"),
        ("It costs $140 or $4.05", "$40 or $4.5", "fail"),
        ("Version 3.15", "15 of them", "fail"),
        ("1,500,000 đồng, 2.5 kg", "1.500.000đ or 1500000, for 2,5 kg", "pass"),
        ({"total": 1500.5, "at": "2026-03-04"}, "1,500.50 on March 4, 2026", "pass"),
        ("1250000 or 1,250.50", "1 250 000 or 1\u202f250,5", "pass"),
        ("1\u00a0250\u00a0000", "1,250,000", "pass"),
        ("1,250,000", "1 350 000", "fail"),
        ("1 250 000", "1 000 000", "fail"),
        ("1 250 000", "250 000", "fail"),
        ("5 items at 10:00", "5 000 EUR", "fail"),
        ("5 items", "$5,000", "fail"),
        ("09:30 250 EUR", "30250 EUR", "fail"),
        ("2024-03-15 120 seats", "15120", "fail"),
        ("Q3 100 units", "3100 units", "fail"),
        ("12500.5", "Total 12 500.50", "pass"),
        ("12 boxes of 500 g", "12 500 g boxes", "pass"),
        ("保修期为６年", "6年", "pass"),
        ("Unplug it, then wait", "1. Unplug it\n2) Wait", "pass"),
        ("Unplug it, then wait", "Wait 2. Then go on", "fail"),
        ("It takes 4 days", "10. That is how many days it takes", "fail"),
        ("0901234567", "Call +84 90 123 4567", "pass"),
    ],
)
def test_numbers_need_a_source_when_asked_for(source, output, status):
    assert score("{type: grounded, kinds: [number, phone]}", output, input=source).status == status
    assert score(GROUNDED, output, input=source).status == "pass"


@pytest.mark.parametrize(("output", "status"), [("1234567", "pass"), ("7654321", "fail")])
@pytest.mark.parametrize("kinds", ["[number]", "[number, phone]"])
def test_a_number_as_long_as_a_phone_number_is_checked(kinds, output, status):
    settings = f"{{type: grounded, kinds: {kinds}}}"
    assert score(settings, f"You have {output} points", input="1,234,567 points").status == status


def test_chosen_fields_need_a_source():
    settings = "{type: grounded, fields: [company, seats]}"
    source = "We are ACME, Inc. with 1,200 seats"

    def status(company, seats):
        return score(settings, {"company": company, "seats": seats}, input=source).status

    assert status("Acme Inc", 1200) == "pass"
    assert status(None, None) == "pass"
    assert status("Globex", 1200) == "fail"
    assert status("Acme", 120) == "fail"


@pytest.mark.parametrize("unit", ["a", "1", "1 ", "111 ", "a.", "a@", "1.", "a-", "a1", "a_", "(1"])
def test_a_long_repetitive_output_is_scanned(unit):
    # A quadratic pattern would outlast the test's time limit.
    text = unit * 100_000 + " made.up@example.com"
    assert (
        score("{type: grounded, kinds: [email, number]}", text, input="0901234567").status == "fail"
    )
