import jsonschema
import pytest
import yaml

from goldtrace_replay.suite import Suite, load_suite
from goldtrace_schemas.errors import GoldtraceError

HEAD = "dataset: cases.jsonl\ncandidate: app:qualify\n"
EXAMPLE = """\
format: 1
dataset: golden/leads.jsonl      # or leads@3
candidate: app:qualify
baseline: recorded
concurrency: 8
evaluators:
  schema: {type: json_schema, schema: lead.schema.json}
  score: {type: range, path: score, min: 0, max: 100}
  golden: {type: equals, path: label}
  hallucination: {type: judge, criterion: hallucination, model: gpt-4o-mini}
gate:
  schema: {min: 99%}
  golden: {min: 90%}
  hallucination: {max_drop: 0%}
  latency: {max_increase: 20%}
  cost: {max_increase: 30%}
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", **overrides):
        path = tmp_path / "goldtrace.yaml"
        path.write_bytes(text.encode(encoding))
        return load_suite(path, overrides)

    return load


def test_a_whole_suite_loads_and_fits_the_editors_schema(load, tmp_path):
    suite = load(EXAMPLE)
    assert suite.base_dir == tmp_path
    assert (suite.gate["schema"][0].min, suite.gate["cost"][0].max_increase) == (0.99, 0.3)
    jsonschema.validate(yaml.safe_load(EXAMPLE), Suite.model_json_schema())


def test_the_stored_form_loads_again(load):
    suite = load(EXAMPLE + "recorded_allowance: 7.5%\nstatistics: off\n")
    again = Suite.model_validate(suite.model_dump(mode="json", exclude_defaults=True))
    assert again.model_dump() == suite.model_dump()
    assert (again.statistics, again.recorded_allowance) == (False, 0.075)


def test_a_file_saved_on_windows(load):
    assert load(EXAMPLE.replace("\n", "\r\n"), "utf-8-sig") == load(EXAMPLE)
    with pytest.raises(GoldtraceError, match="Save it as UTF-8"):
        load(EXAMPLE, "utf-16")


@pytest.mark.parametrize(
    ("written", "share"),
    [("90%", 0.9), ("90 %", 0.9), ("0.9", 0.9), ("'99,5%'", 0.995), ("0", 0), ("1.0", 1)],
)
def test_percentages(load, written, share):
    assert load(HEAD + f"gate: {{golden: {{min: {written}}}}}").gate["golden"][0].min == share


@pytest.mark.parametrize(
    ("baseline", "frozen", "live"),
    [
        ("recorded", None, None),
        ("baselines/v1.json", "baselines/v1.json", None),
        ("app_v1:qualify", None, "app_v1:qualify"),
        ("git:main", None, "git:main"),
    ],
)
def test_kinds_of_baseline(load, baseline, frozen, live):
    suite = load(HEAD + f"baseline: {baseline}")
    assert (suite.frozen_file, suite.live_baseline) == (frozen, live)


def test_an_overriding_path_may_be_relative_to_the_working_directory(load, tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "other.jsonl").touch()
    monkeypatch.chdir(tmp_path / "elsewhere")
    suite = load(HEAD + "concurrency: 2", dataset="other.jsonl", concurrency=None, timeout=5)
    assert (suite.dataset, suite.concurrency, suite.timeout) == ("elsewhere/other.jsonl", 2, 5)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "concurency: 2", "concurency: unknown key. Did you mean concurrency?"),
        (HEAD + "Gate: {}", "Did you mean gate?"),
        (HEAD + "gate: {golden: {mn: 90%}}", "gate.golden.mn: unknown key. Did you mean min?"),
        (
            HEAD + "evaluators: {g: {type: equals, paht: a}}",
            "g.paht: unknown key. Did you mean path?",
        ),
        (HEAD + "evaluators: {g: {type: equal}}", "unknown type 'equal'. Did you mean equals?"),
        (HEAD + "evaluators: {g: {path: a}}", "evaluators.g: needs a `type`"),
        (HEAD + "evaluators: {cost: {type: equals}}", "evaluators.cost: the gate uses this name"),
        (HEAD + "tools: {crm: {polcy: live}}", "Did you mean policy?"),
        ("dataset: a\ncandidate: {modl: b}", "candidate.modl: unknown key. Did you mean model?"),
        ("dataset: a\ncandidate: app.qualify", "candidate: 'app.qualify' is not module:function"),
        (HEAD + "gate: {golden: {min: 90}}", "a bare 90 could mean 90% or 9000%"),
        (HEAD + "gate: {golden: {min: 1}}", "a bare 1 could mean 1% or 100%"),
        (HEAD + "gate: {golden: {min: 120%}}", "more than 100%"),
        (HEAD + "gate: {golden: {min: .nan}}", "not a percentage"),
        (HEAD + "gate: {golden: 90%}", "gate.golden: write a rule as keys"),
        (HEAD + "gate: {golden: {}}", "limits its pass rate"),
        (HEAD + "gate: {latency: {min: 90%}}", "max_increase"),
        (HEAD + "baseline: main", "baseline: must be recorded, none, a frozen"),
        (HEAD + "gate:\n  a: {min: 1%}\n  a: {min: 2%}", "line 5: `a` is already set on line 4"),
        (HEAD + "gate:\n\ta: 1", "line 4: not valid YAML"),
        ("format: 2\nkey_of_the_future: 1", "has format 2, and this Goldtrace reads up to 1"),
        (HEAD + "format: csv", "format: Input should be a valid integer"),
        (HEAD + "timeout: 1000000000000", "timeout: Input should be less than or equal to 86400"),
        ("dataset: a\ncandidate: {api_key_env: gsk_4f9a}", "never the key itself"),
        ("dataset: a\ncandidate: {url: 'http://me:pw@127.0.0.1'}", "must not hold credentials"),
        ("candidate: app:qualify", "dataset: this key is required"),
        ("", "must hold keys"),
        pytest.param(BOMB, "expands to over", id="aliases"),
        pytest.param("a: " + "[" * 5000, "nest", id="nesting"),
        pytest.param("#" * 1_000_001, "is over 1,000,000 bytes", id="size"),
    ],
)
def test_mistakes_are_explained(load, text, message):
    with pytest.raises(GoldtraceError) as raised:
        load(text)
    assert message in str(raised.value)
    assert "goldtrace.yaml" in str(raised.value)


def test_a_missing_suite_says_how_to_get_one(tmp_path):
    with pytest.raises(GoldtraceError, match="goldtrace init"):
        load_suite(tmp_path / "goldtrace.yaml")


def test_a_git_candidate_runs_the_suites_own_prompt(tmp_path):
    path = tmp_path / "goldtrace.yaml"
    path.write_text("dataset: cases.jsonl\ncandidate: {prompt: new.txt}\n")
    assert load_suite(path, {"candidate": "git:main"}).entry_point == load_suite(path).candidate
