import copy
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.span import Span
from goldtrace_traces.redaction import RedactionRules, Redactor, load_key
from goldtrace_traces.redaction.stand_ins import passes_luhn

RULES = RedactionRules(emails=True, phones=True)
DEFAULT = Redactor(RedactionRules(), b"one key")
PERSONAL = Redactor(RULES, b"one key")
OTHER_KEY = Redactor(RULES, b"another key")

# Joined here, so that secret scanners do not take this file for a leak.
NOISE = "Zq7Lm2Xv9Tb4Kd8Rw3Hn6Yp1"
KEY = "sk-proj-" + NOISE

# Text, and the part of it that must be gone.
SECRETS = [
    *(
        (prefix + NOISE, NOISE)
        for prefix in ("sk-", "sk-ant-api03-", "sk_live_", "ghp_", "xoxb-", "hf_", "gsk_")
    ),
    (f"AIza{NOISE}{NOISE[:11]}", NOISE),
    ("AKIA" + "Q7LM2XV9TB4KD8RW", "Q7LM2XV9TB4KD8RW"),
    (f"Bearer {NOISE}", NOISE),
    ("Authorization: Basic dXNlcjpwYXNz", "dXNlcjpwYXNz"),
    (f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{NOISE}", "eyJzdWIiOiIxIn0"),
    (f"-----BEGIN RSA PRIVATE KEY-----\nMIIE\n{NOISE}==\n-----END RSA PRIVATE KEY-----", NOISE),
    (f"-----BEGIN PRIVATE KEY-----\nMIIE\n{NOISE}", NOISE),
    ("postgres://app:tr0ub@dor@db.example.com/crm", "dor"),
    ('{"password": "correct \\"horse\\" staple"}', "staple"),
    ('{"headers":{"X-Api-Key":["opensesame"]}}', "opensesame"),
    ("{'client_secret': 'opensesame'}", "opensesame"),
    ("https://example.com/?access_token=abc123xyz&page=2", "abc123xyz"),
    ("DB_PASSWORD=hunter22", "hunter22"),
    ('{"password": 48151623}', "48151623"),
    ("password   = hunter22", "hunter22"),
    (f"https://example.com/a?page=2&token={NOISE}", NOISE),
    (f"AccountName=crm;AccountKey={NOISE}==;EndpointSuffix=x", NOISE),
    ("Cookie: theme=dark; session=abc123xyz", "abc123xyz"),
    ("17,4111111111111111,Ana", "111111111111"),
    (f"refresh_token={NOISE * 20}", NOISE),
    ("4111111111111111", "111111111111"),
    ("2024 5500-0055-5555-5559", "5555-5559"),
    ("3782 822463 10005", "822463"),
    ('{"card_number": 4111111111111111}', "111111111111"),
]
PEOPLE = [
    ("ana.tran+crm@acme.vn", "ana.tran"),
    ("josé@acme.es", "jos"),
    ("+1 (415) 555-2671", "555-2671"),
    ("+84912345678", "912345678"),
    ("0912 345 678", "345 678"),
    ("13812345678", "12345678"),
    ("415.555.2671", "555.2671"),
]
HARMLESS = [
    "How do I reset my password? My password: forgotten, sadly.",
    "the bearer responsibilities of a task-management-system-for-teams-2024",
    "sk-learn-for-absolute-beginners and hf_hub_download_with_retries",
    'OpenAI(api_key=os.environ["KEY_2"])',
    '{"max_tokens": 100, "token": "Hello", "password": {"type": "string"}, "secret": true}',
    '{"prior_authorization": "approved", "password": ""}',
    '{"requires_authorization": "yes", "is_secret": "False", "invalid_token": "Log in again"}',
    "[1, 4111111111111111, 2, 4111111111111111] ?page_token=Zq7Lm2Xv9Tb4Kd8Rw3&token=USDC",
    "1735689600000000004 1735689600006 20241225184718",
    '{"order_id": "4111111111111111", "traceId": 4111111111111111}',
    '{"total": 4111111111111111, "vector": [0.4111111111111111, 4111111111111111.5]}',
    "order #4111111111111111, and 4111111111111112",
    "41111111-1111-1111-1111-411111111111 a4111111111111111",
    "2024-12-25 18:47:18, 05.12.2024 10:30, 192.168.100.200, v1.2.3, +0.12345678, +3.14159265",
    f"data:image/png;base64,iVBO/AIza{NOISE}+w0KGgo=",
    "http://localhost:8080/path?x=1 and @mention",
    "Tôi muốn báo giá. 我想要报价。",
]


def through_a_span(redactor, text):
    span = Span("a" * 32, "b" * 16, attributes={"input.value": text})
    redactor.redact_spans([Span("a" * 32, "c" * 16, attributes={"plain": "text"}), span])
    return span.attributes["input.value"]


def escape_everything(text):
    return '"' + "".join(f"\\u{ord(character):04x}" for character in text) + '"'


def escape_slashes(text):
    return json.dumps(text).replace("/", "\\/")


@pytest.mark.parametrize(("text", "hidden"), SECRETS + PEOPLE)
@pytest.mark.parametrize("before", ["", "Sent\n", "Sent\t", "密钥是", "\x00\ud83d "])
def test_a_value_is_found_at_any_depth_and_gets_one_stand_in(text, hidden, before):
    redacted = through_a_span(PERSONAL, before + text)
    assert hidden not in redacted
    assert redacted.startswith(before)
    for encode in (json.dumps, escape_everything, escape_slashes):
        once = encode(before + text)
        assert json.loads(through_a_span(PERSONAL, once)) == redacted
        assert json.loads(json.loads(through_a_span(PERSONAL, encode(once)))) == redacted


@pytest.mark.parametrize(("text", "hidden"), SECRETS + PEOPLE)
def test_a_stand_in_depends_on_the_key_and_is_never_replaced_again(text, hidden):
    redacted = PERSONAL.redact_text(text)
    assert OTHER_KEY.redact_text(text) != redacted
    assert PERSONAL.redact_text(redacted) == OTHER_KEY.redact_text(redacted) == redacted


def test_by_default_secrets_go_and_people_stay():
    assert all(hidden not in through_a_span(DEFAULT, text) for text, hidden in SECRETS)
    assert all(through_a_span(DEFAULT, text) == text for text, _ in PEOPLE)
    assert through_a_span(Redactor(RedactionRules(secrets=False), b"k"), KEY) == KEY


@pytest.mark.parametrize("text", HARMLESS)
def test_what_only_resembles_a_secret_is_untouched(text):
    assert PERSONAL.redact_text(text) == text
    assert PERSONAL.redact_text(json.dumps(text)) == json.dumps(text)


def test_stand_ins_keep_their_shape():
    assert re.fullmatch(r"redacted-[a-z]{12}@acme\.vn", PERSONAL.redact_text("ana@acme.vn"))
    assert re.fullmatch(r"\+1 \(\d{3}\) \d{3}-\d{4}", PERSONAL.redact_text("+1 (415) 555-2671"))
    assert re.fullmatch(r"sk-proj-REDACTED[A-Z]{16}", PERSONAL.redact_text(KEY))
    card = PERSONAL.redact_text("4111 1111 1111 1111")
    assert re.fullmatch(r"9999( \d{4}){3}", card)
    assert passes_luhn(card.replace(" ", ""))


def test_a_tool_call_still_matches_the_input_it_was_made_from():
    message = f"I am Ana@Acme.vn, on +1 415-555-2671, with {KEY}"
    arguments = {"email": "ana@acme.vn", "phone": "+14155552671", "api_key": KEY}
    redacted = PERSONAL.redact_text(message)
    call = json.loads(PERSONAL.redact_text(json.dumps(arguments)))
    assert call == PERSONAL.redact_value(arguments) != arguments
    assert call["email"] in redacted.lower()
    assert call["phone"] in re.sub("[ -]", "", redacted)
    assert call["api_key"] in redacted


def everywhere(text):
    return Span(
        "a" * 32,
        "b" * 16,
        name=text,
        status_message=text,
        attributes={"text": text, "nested": [{"deep": [text], text: 1}], text: None},
        events=[{"name": text, "time_ns": 1, "attributes": {"exception.message": text}}],
        links=[{"trace_id": "c" * 32, "span_id": "d" * 16, "attributes": {"why": text}}],
        resource={"process.command_line": text},
    )


@pytest.mark.parametrize(
    "part", ["name", "status_message", "attributes", "events", "links", "resource"]
)
def test_each_part_of_a_span_is_redacted_on_its_own(part):
    span, expected = Span("a" * 32, "b" * 16), Span("a" * 32, "b" * 16)
    setattr(span, part, getattr(everywhere(KEY), part))
    setattr(expected, part, getattr(everywhere(DEFAULT.redact_text(KEY)), part))
    DEFAULT.redact_spans([span])
    assert span == expected
    assert NOISE not in repr(span)


def test_attributes_are_judged_by_their_names():
    kept = {"llm.token_count.total": 7, "session.id": "4111111111111111", "at": 4111111111111111}
    secret = {"http.request.header.authorization": ["Basic opensesame"], "card": 4111111111111111}
    span = Span("a" * 32, "b" * 16, attributes=kept | secret)
    DEFAULT.redact_spans([span])
    assert span.attributes["http.request.header.authorization"][0].startswith("Basic REDACTED")
    assert str(span.attributes["card"]).startswith("9999")
    assert kept.items() <= span.attributes.items()


def test_whole_attributes_by_setting():
    redactor = Redactor(RedactionRules(attributes=("user.*", "profile")), b"k")
    given = {"user.id": "ana", "user.age": 41, "profile": '{"name": "Ana"}', "other": "ana"}
    span = Span("a" * 32, "b" * 16, attributes=dict(given))
    redactor.redact_spans([span])
    assert span.attributes == redactor.redact_value(given) == redactor.redact_value(span.attributes)
    assert span.attributes["other"] == "ana"
    assert span.attributes["user.id"].startswith("REDACTED")
    assert span.attributes["user.age"].startswith("REDACTED")
    assert json.loads(span.attributes["profile"]).startswith("REDACTED")


@pytest.mark.parametrize("pattern", [r"EMP-(\d{6})", r"^EMP-(\d{6})$", r"\AEMP-(?P<n>\d{6})\z"])
def test_an_own_pattern_keeps_the_shape_and_runs_once_on_a_span(pattern):
    rules = RedactionRules(patterns=(pattern, "(?i)falcon"))
    span = everywhere("EMP-123456")
    Redactor(rules, b"in the app").redact_spans([span])
    assert re.fullmatch(r"EMP-\d{6}", span.name)
    assert "123456" not in repr(span)
    again = copy.deepcopy(span)
    Redactor(rules, b"in the collector").redact_spans([again])
    assert again == span


def test_an_own_pattern_sees_through_escapes_and_cannot_break_json():
    redactor = Redactor(RedactionRules(patterns=("Nguyễn", "true")), b"k")
    redacted = json.loads(through_a_span(redactor, json.dumps({"a": "\ud83d Nguyễn", "b": True})))
    assert re.fullmatch("\ud83d [A-Z][a-z]{5}", redacted["a"])
    assert redacted["b"] is True


def test_deeply_nested_json_stays_json():
    text = "[" * 700 + '"password: ", 5, "x"' + "]" * 700
    assert json.loads(DEFAULT.redact_text(text))


def test_an_own_pattern_leaves_source_hashes_alone():
    attributes = {"goldtrace.source_hash": "123456abcdef0123"}
    assert Redactor(RedactionRules(patterns=(r"\d+",)), b"k").redact_value(attributes) == attributes


FRAGMENTS = [text for text, _ in SECRETS + PEOPLE] + HARMLESS
GLUE = [
    " ",
    "\n",
    '"',
    "'",
    "\\",
    ": ",
    "=",
    ",",
    "password",
    '"password": ',
    "\x00",
    "\udc00",
    "é",
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.sampled_from(GLUE), max_size=5).map("".join)
values = st.recursive(
    texts | st.integers() | st.none(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(texts, inner, max_size=3)
        | inner.map(json.dumps)
    ),
    max_leaves=6,
)


@settings(max_examples=300)
@given(values)
def test_json_stays_json_and_the_quick_look_misses_nothing(value):
    text = json.dumps(value)
    redacted = PERSONAL.redact_text(text)
    assert type(json.loads(redacted)) is type(value) or isinstance(value, int)
    assert through_a_span(PERSONAL, text) == redacted


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=6).map("; ".join))
def test_redacting_twice_changes_nothing_more(text):
    once = PERSONAL.redact_text(json.dumps({"text": text}))
    assert OTHER_KEY.redact_text(once) == once


@pytest.mark.parametrize(
    "unit",
    [
        *("a", "4", "4 ", "\\", "a@", "a.", "eyJ", "-eyJaaaaaaaa", "sk-", "://a:", "+1", "bearer "),
        *("password=", '"password":"', "password ", "-----BEGIN PRIVATE KEY-----", "a@b.co "),
        *("cookie: a=", "?token=", "cookie: a=b; "),
    ],
)
def test_repetitive_text_finishes(unit):
    """A quadratic rule would need many minutes for this, and meet the suite's timeout."""
    assert PERSONAL.redact_text(unit * (100_000 // len(unit)))


def test_rules_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("GOLDTRACE_REDACT_EMAILS", "Yes")
    monkeypatch.setenv("GOLDTRACE_REDACT_ATTRIBUTES", "user.id, http.*")
    for patterns in ("[A-Z]{2,3}\r\n\\d+\n", '["[A-Z]{2,3}", "\\\\d+"]'):
        monkeypatch.setenv("GOLDTRACE_REDACT_PATTERNS", patterns)
        assert RedactionRules.from_environment({"phones": True}) == RedactionRules(
            emails=True,
            phones=True,
            patterns=("[A-Z]{2,3}", r"\d+"),
            attributes=("user.id", "http.*"),
        )


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("EMAIL", "true", "email: unknown key"),
        ("PHONES", "maybe", "phones: .*boolean"),
        ("PATTERNS", "(?<=a)b", "no look-around"),
        ("PATTERNS", '["\\d"]', "double each backslash"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value, message):
    monkeypatch.setenv(f"GOLDTRACE_REDACT_{name}", value)
    with pytest.raises(GoldtraceError, match=message):
        RedactionRules.from_environment()


def test_the_key_is_made_once_unless_it_is_set(home, monkeypatch):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(load_key, [home] * 8))) == 1
    (kept,) = home.glob("[!.]*")
    assert kept.stat().st_mode & 0o777 == 0o600
    monkeypatch.setenv("GOLDTRACE_REDACT_KEY", "sixteen letters!")
    assert load_key(home) == load_key(None) == b"sixteen letters!"
    monkeypatch.setenv("GOLDTRACE_REDACT_KEY", "short")
    with pytest.raises(GoldtraceError, match="at least 16"):
        load_key(home)


def test_a_secret_that_is_a_number_stays_a_number():
    given = {"password": 48151623, "secret": 1, "max_tokens": 4096}
    as_value = DEFAULT.redact_value(given)
    assert json.loads(DEFAULT.redact_text(json.dumps(given))) == as_value
    assert as_value == given | {"password": as_value["password"]}
    assert re.fullmatch(r"99990000\d{7}", repr(as_value["password"]))
    assert OTHER_KEY.redact_value(as_value) == as_value
