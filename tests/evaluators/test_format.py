import json
import math

import pytest

from goldtrace_schemas.errors import GoldtraceError
from tests.evaluators.scoring import score, scorer_of

LEAD = {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}


@pytest.mark.parametrize(
    ("output", "whole", "embedded"),
    [
        ({"n": 1}, "pass", "pass"),
        (' {"n": 1}\n', "pass", "pass"),
        ('```json\n{"n": 1}\n```', "fail", "pass"),
        ('Sure {not this} but {"n": 1}!', "fail", "pass"),
        ('{"n": NaN}', "fail", "fail"),
        ({"n": math.inf}, "fail", "fail"),
        ("[" * 5_000, "fail", "fail"),
        ("", "fail", "fail"),
        (None, "fail", "fail"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_json(output, whole, embedded):
    for settings in ({"type": "json"}, {"type": "json_schema", "schema": LEAD}):
        assert score(settings, output).status == whole
        assert score(settings | {"embedded": True}, output).status == embedded


def test_a_schema_failure_names_the_place():
    result = score({"type": "json_schema", "schema": LEAD}, {"n": True})
    assert result.reason == "the output breaks the schema at n: True is not of type 'integer'"


def test_plain_text_fits_a_schema_that_asks_for_a_string():
    assert score("{type: json_schema, schema: {type: string}}", "Hello").status == "pass"
    assert score("{type: json_schema, schema: {required: [a]}}", "Hello").status == "fail"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_schema_file_as_an_editor_saves_it(tmp_path, encoding):
    text = json.dumps(LEAD, indent=2).replace("\n", "\r\n")
    (tmp_path / "s.json").write_text(text, encoding=encoding)
    saved = scorer_of("s: {type: json_schema, schema: s.json}", tmp_path)
    assert saved.info == scorer_of({"s": {"type": "json_schema", "schema": LEAD}}).info


@pytest.mark.parametrize("identity", [{}, {"$id": "https://schemas.invalid/lead.json"}])
def test_files_that_a_schema_refers_to_are_read_and_versioned(tmp_path, identity):
    (tmp_path / "parts").mkdir()
    (tmp_path / "s.json").write_text(json.dumps(identity | {"items": {"$ref": "parts/a.json"}}))
    (tmp_path / "parts/a.json").write_text('{"$ref": "b.yaml#/$defs/n"}')
    settings = {"type": "json_schema", "schema": "s.json"}
    versions = set()
    for kind, status in (("integer", "pass"), ("string", "fail")):
        (tmp_path / "parts/b.yaml").write_text(f"$defs: {{n: {{type: {kind}}}}}")
        assert score(settings, [1], base_dir=tmp_path).status == status
        versions.add(scorer_of({"s": settings}, tmp_path).info["s"].version)
    assert len(versions) == 2


def test_a_remote_reference_is_refused_and_never_fetched(monkeypatch):
    connections = []
    monkeypatch.setattr("socket.socket.connect", lambda _, address: connections.append(address))
    monkeypatch.setattr("socket.getaddrinfo", lambda *address: connections.append(address))
    schema = {"properties": {"a": {"$ref": "https://schemas.invalid/a.json"}}}
    with pytest.raises(GoldtraceError, match=r"evaluator `s`.*nothing is ever fetched"):
        scorer_of({"s": {"type": "json_schema", "schema": schema}})
    assert connections == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read"),
        ("{", "does not parse"),
        ("[]", "one object"),
        ('{"maximum": NaN}', "is not JSON"),
        ('{"type": "text"}', r"mend \$.type"),
        ('{"$schema": []}', "not a valid JSON Schema"),
        ('{"pattern": "("}', "not a valid JSON Schema"),
        ('{"$ref": "#/$defs/gone"}', "leads nowhere"),
    ],
)
def test_a_bad_schema_stops_the_suite(tmp_path, content, message):
    if content:
        (tmp_path / "s.json").write_text(content)
    with pytest.raises(GoldtraceError, match=f"evaluator `shape`: .*{message}"):
        scorer_of("shape: {type: json_schema, schema: s.json}", tmp_path)


def test_pydantic_model(tmp_path):
    (tmp_path / "lead_models.py").write_text(
        "import datetime, pydantic\n"
        "class Lead(pydantic.BaseModel, strict=True):\n    seen: datetime.date\n"
    )
    settings = "{type: pydantic, model: 'lead_models:Lead'}"
    assert score(settings, {"seen": "2026-01-02"}, base_dir=tmp_path).status == "pass"
    assert "does not fit Lead: seen" in score(settings, '{"seen": 1}', base_dir=tmp_path).reason
    with pytest.raises(GoldtraceError, match="not a pydantic model"):
        scorer_of("m: {type: pydantic, model: 'lead_models:datetime'}", tmp_path)
