"""What the pages name in passing exists, and the reference pages leave nothing out."""

import re
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import click
import pytest

import goldtrace
from goldtrace_collector.settings import Settings
from goldtrace_replay.suite import Suite
from goldtrace_traces.redaction.rules import RedactionRules
from tests.docs.command_line import commands, flags_of, split_command
from tests.docs.pages import PAGES, ROOT, Page

PRODUCT = "[!.]*/goldtrace*/**/*.py"
VARIABLE = r"GOLDTRACE_[A-Z_]*[A-Z](?![A-Z_*])"
FLAG = r"(?<![\w-])--[a-z][\w-]*"
ROUTE = r"(GET|POST|PUT|DELETE) (/[^\s?]*)\S*"
# Names of the gate's rules that read like commands.
NOT_COMMANDS = {"baseline runs", "baseline faults"}
# Replay passes these to its own processes, and no user sets or reads them.
PRIVATE_VARIABLE = r"GOLDTRACE_(REPLAY_\w+|EVALUATORS)"


@cache
def sources(*patterns):
    paths = (path for pattern in patterns for path in ROOT.glob(pattern))
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


@cache
def variables():
    """Those that the product spells out, and those that it derives from a field or an option."""
    spelt = re.findall(VARIABLE, sources(PRODUCT))
    options = (each for context in commands().values() for each in context.command.params)
    return {
        *(name for name in spelt if not re.fullmatch(PRIVATE_VARIABLE, name)),
        *(option.envvar for option in options if option.envvar),
        *(f"GOLDTRACE_{name.upper()}" for name in Settings.model_fields),
        *(f"GOLDTRACE_REDACT_{name.upper()}" for name in RedactionRules.model_fields),
    }


def wrong_variables(page):
    for_tests = re.findall(r"GOLDTRACE_TEST_\w+", sources("tests/support/*.py", "Makefile"))
    return sorted(set(re.findall(VARIABLE, page.text)) - variables() - set(for_tests))


def wrong_commands(page):
    def is_wrong(span):
        words = span.removeprefix("goldtrace ").split()
        name, rest = split_command(words)
        if not (name or span.startswith("goldtrace ")):
            return False
        is_group = isinstance(commands()[name].command, click.Group)
        unknown_word = is_group and rest and rest[0][0].islower()
        return unknown_word or set(re.findall(FLAG, span)) - flags_of(name)

    return [span for span in page.code_spans if span not in NOT_COMMANDS and is_wrong(span)]


def wrong_flags(page):
    """A flag by itself must belong to a command or benchmark that the page names, if any."""
    spans = (span.removeprefix("goldtrace ") for span in page.code_spans)
    lines = re.findall(r"goldtrace (.*)", "".join(block.text for block in page.blocks))
    named = {split_command(text.split())[0] for text in (*spans, *lines)} - {()}
    known = {flag for name in (*(named or commands()), ()) for flag in flags_of(name)}
    scripts = re.findall(r"benchmarks/\w+\.py", page.text)
    known |= set(re.findall(FLAG, sources(*scripts)))
    alone = (span for span in page.code_spans if span.startswith("-"))
    return [flag for span in alone for flag in re.findall(FLAG, span) if flag not in known]


def wrong_names(page):
    """Of the SDK's functions, and of the attributes and keys that the product writes."""
    exported = (f"goldtrace.{name}" for name in (*goldtrace.__all__, "models", "client"))
    known = {*exported, *re.findall(r'"(goldtrace\.[\w.]+)"', sources(PRODUCT))}
    found = (re.match(r"@?(goldtrace(\.\w+)+)", span) for span in page.code_spans)
    names = (each[1] for each in found if each and each[2] not in (".yaml", ".json"))
    return [name for name in names if name not in known]


def wrong_paths(page):
    paths = (
        re.search(r"(?<!\S)(tests|benchmarks|deploy|examples|docs)/[\w./-]+", span)
        for span in page.code_spans
    )
    return [path[0] for path in paths if path and not (ROOT / path[0]).exists()]


@cache
def anchors(path):
    return Page(path).anchors


def wrong_links(page):
    def is_wrong(link):
        path = (ROOT / page.name).parent / (link.path or Path(page.name).name)
        if not (path.exists() and link.fragment):
            return not path.exists()
        return link.fragment not in anchors(path)

    links = map(urlsplit, page.links)
    return [link.geturl() for link in links if not link.scheme and is_wrong(link)]


CHECKS = (wrong_variables, wrong_commands, wrong_flags, wrong_names, wrong_paths, wrong_links)


def mistakes(page):
    return [mistake for check in CHECKS for mistake in check(page)]


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_all_that_a_page_names_exists(page):
    assert mistakes(page) == []


def test_the_changelogs_links_lead_somewhere():
    assert wrong_links(Page("CHANGELOG.md")) == []


@pytest.mark.parametrize(
    "text",
    [
        "Set `GOLDTRACE_HOMES`.",
        "Run `goldtrace replays`.",
        "Run `dataset publish`.",
        "Run `goldtrace replay --erase-copies`.",
        "Run `goldtrace replay` with `--erase-copies`.",
        "Call `goldtrace.start()`.",
        "Run `python benchmarks/gone.py`.",
        "See [this](gone.md).",
        "See [this](gate.md#gone).",
        "See [this](#gone).",
    ],
)
def test_a_wrong_mention_is_found(text):
    assert len(mistakes(Page("docs/suite.md", text))) == 1


def test_the_readme_links_to_every_page():
    linked = {urlsplit(link).path for link in Page("README.md").links}
    assert {page.name for page in PAGES} - linked == {"README.md"}


def test_the_settings_page_lists_every_variable():
    assert variables() - set(Page("docs/settings.md").code_spans) == set()


def test_the_suites_page_lists_every_key():
    assert set(Suite.model_fields) - Page("docs/suite.md").first_column == set()


def test_the_evaluators_page_has_every_type():
    kinds = Suite.model_json_schema()["properties"]["evaluators"]["additionalProperties"]
    page = Page("docs/evaluators.md")
    shown = page.first_column | set(re.findall(r"type: (\w+)", page.text))
    assert set(kinds["discriminator"]["mapping"]) - shown == set()


def test_the_operations_page_lists_the_metrics(server):
    served = re.findall(r"# TYPE (goldtrace_\w+)", server.http.get("/metrics").text)
    listed = {span for span in Page("docs/operations.md").first_column if "goldtrace_" in span}
    assert listed == {name for name in served if not name.endswith("_created")}


def routes_in(page):
    found = (re.fullmatch(ROUTE, span) for span in page.code_spans)
    return {route.groups() for route in found if route}


def test_the_routes_named_are_those_served(server):
    paths = server.http.get("/api/v1/openapi.json").json()["paths"]
    served = {(method.upper(), path) for path, methods in paths.items() for method in methods}
    assert served - routes_in(Page("docs/api.md")) == set()
    assert {route for page in PAGES for route in routes_in(page)} - served == set()


def test_the_manual_is_at_most_24_pages_and_30000_words():
    """The command reference is generated, and is not counted."""
    written = [p for p in PAGES if p.name.startswith("docs/") and p.name != "docs/commands.md"]
    assert len(written) <= 24
    assert sum(len(page.text.split()) for page in written) <= 30_000
