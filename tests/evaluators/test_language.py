import unicodedata

import pytest

from goldtrace_evaluators.checks.language import detect_language
from tests.evaluators.scoring import score

TEXTS = {
    "en": [
        "How do I reset my password?",
        "I'm just browsing",
        "Hello Nguyễn Văn Đức, your order has shipped",
        "See https://example.com/vi/bao-gia for the \x00 prices \ud800",
    ],
    "vi": [
        "Tôi muốn báo giá",
        "Cảm ơn bạn",
        "toi muon bao gia phan mem",
        "Cho mình xin báo giá CRM cho team 10 người",
        unicodedata.normalize("NFD", "Tôi quên mật khẩu"),
    ],
    "zh": ["你好", "如何重置密码？", "我們需要CRM報價", "请问 CRM 支持 Zalo integration 吗"],
    "ja": ["パスワードを忘れました"],
    "ko": ["안녕하세요"],
    "fr": ["Je voudrais un devis", "Merci pour votre message"],
    "de": ["Ich habe mein Passwort vergessen", "Was kostet das pro Monat?"],
    "es": ["¿Cuánto cuesta el plan?", "Quiero una cotización"],
    "pt": ["Quero um orçamento para minha equipe"],
    "it": ["Ho dimenticato la mia password"],
    "nl": ["Ik ben mijn wachtwoord vergeten"],
    "ca": ["Bon dia, voldria saber quant costa el vostre servei per a deu persones"],
    "pl": ["Zapomniałem hasła do konta"],
    "ru": ["Сколько это стоит?"],
}


@pytest.mark.parametrize(
    ("code", "text"), [(code, text) for code in TEXTS for text in TEXTS[code]], ids=ascii
)
def test_short_texts(code, text):
    assert detect_language(text) == code


@pytest.mark.parametrize(
    "text", ["ok", "42", "👍", "CRM API SDK", "an@example.com", "好", "asdf qwer zxcv", "Nice site"]
)
def test_too_short_to_tell(text):
    assert detect_language(text) is None


def test_fixed_language():
    assert score("{type: language, language: zh-CN}", "如何重置密码").status == "pass"
    wrong = score("{type: language, language: vi, path: a}", {"a": "Thanks for reaching out"})
    assert (wrong.status, wrong.reason) == ("fail", "a is in en, not vi")
    assert score("{type: language, language: vi}", "ok").status == "unscored"
    assert score("{type: language, language: vi}", "").status == "fail"


def test_language_of_the_input():
    same = "{type: language}"
    chat = [
        {"role": "system", "content": "You are a helpful assistant who answers our customers."},
        {"role": "user", "content": "Tôi muốn báo giá"},
    ]
    assert score(same, "Cảm ơn bạn", input=chat).status == "pass"
    assert score(same, "Thanks for reaching out", input=chat).status == "fail"
    assert score(same, "Thanks for reaching out", input="hi").status == "skipped"
    form = {"page": "This is the pricing page of the website", "message": "我想要报价"}
    assert score("{type: language, input_path: message}", "好的", input=form).status == "pass"
