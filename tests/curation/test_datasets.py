import json
from contextlib import nullcontext

import pytest

from goldtrace.client import Client
from goldtrace_collector.curation.datasets import DatasetReader
from goldtrace_collector.curation.erasure import erase_cases, erase_reviews, find_copies
from goldtrace_collector.log.base import Stream
from goldtrace_curation.source import load_dataset
from goldtrace_schemas.errors import GoldtraceError, NotFoundError, UnavailableError


def lines(*cases):
    return "\n".join(map(json.dumps, cases))


def export(project, reference="golden"):
    return project.http.get(f"/api/v1/datasets/{reference}/export").content


@pytest.fixture
def load(project, monkeypatch, tmp_path):
    monkeypatch.setattr("goldtrace.client.connect", lambda: nullcontext(Client(project.http)))
    return lambda reference: load_dataset(reference, tmp_path)


def test_export_then_import_changes_nothing(project, load):
    odd = {"z": 2**70, "a": "007\u2028\ud83d\x00", "f": 1.0}
    project.approved({"b": 1, "a": "你好"}, looked_up=[1])
    project.promote()
    made = project.put(lines({"input": odd, "expected_behavior": "\ud83d"})).json()
    assert not project.put(export(project), replace=True).json()["created"]
    assert project.put(export(project), "copy").json()["hash"] == made["hash"]
    loaded = load("golden")
    assert (loaded.label, loaded.hash, loaded.notes) == ("golden@2", made["hash"], [])
    assert json.dumps(loaded.cases[1].input) == json.dumps(project.inputs()[1]) == json.dumps(odd)


def test_one_bad_line_and_nothing_is_imported(project):
    refusal = project.put(lines({"input": "Fine"}, {"input": "Bad", "critical": "very"}))
    assert refusal.status_code == 400
    assert "line 2: critical" in refusal.json()["error"]
    assert project.get("/datasets")["datasets"] == []


def test_any_two_versions_can_be_compared(project):
    project.put(lines({"id": "a", "input": 1}, {"id": "b", "input": 2, "expected": 1}))
    project.put(lines({"id": "c", "input": 3}))
    project.post("/datasets/golden/edit", {"id": "b", "changes": {"expected": True}})
    project.post("/datasets/golden/remove", {"ids": ["a"], "author": "second"})
    diff = project.get("/datasets/golden/diff", against="golden@1")
    assert [(each["id"], each["kind"], each["fields"]) for each in diff["changes"]] == [
        ("b", "changed", ["expected"]),
        ("c", "added", []),
        ("a", "removed", []),
    ]
    assert project.get("/datasets/golden@2/diff")["added"] == 1
    newest = project.get("/datasets/golden/versions")["versions"][0]
    assert (newest["version"], newest["action"], newest["author"]) == (4, "remove", "second")


def test_unknown_names_versions_and_cases_are_explained(project):
    project.put(lines({"input": 1}))
    with pytest.raises(NotFoundError, match="There are: golden"):
        project.get("/datasets/gold")
    with pytest.raises(NotFoundError, match="newest is golden@1"):
        project.get("/datasets/golden@0")
    with pytest.raises(NotFoundError, match="no case 'x'"):
        project.post("/datasets/golden/remove", {"ids": ["x"]})
    with pytest.raises(GoldtraceError, match="can never change"):
        project.promote("golden@1")


def test_a_decision_stays_small_however_many_cases_there_are(project):
    assert project.put(lines(*({"input": n} for n in range(2000)))).json()["cases"] == 2000
    assert len(project.services.log.read(Stream.DECISIONS)[-1].record.value) < 500


def test_erased_cases_leave_a_visible_gap(project, load):
    services, caller = project.services, project.caller
    project.approved("Kept")
    erased = project.trace("PRIVATE question")
    project.review("corrected", erased, expected="PRIVATE answer", note="PRIVATE note")
    made = project.promote()
    case_id, exported = project.cases()[1]["id"], export(project)
    project.put(exported, "copy")
    copies = find_copies(services, caller.project, [erased])
    assert copies.reviewed == [erased]
    assert copies.versions == {"copy@1": [case_id], "golden@1": [case_id]}

    erase_reviews(services, caller, [erased])
    assert not project.promote()["created"]
    erase_cases(services, caller, [erased])

    assert not services.store.query("SELECT 1 FROM content WHERE body LIKE '%PRIVATE%'")
    assert find_copies(services, caller.project, [erased]).versions == {}
    shown = project.get("/datasets/golden@1")
    assert (shown["hash"], shown["cases"], shown["erased"]) == (made["hash"], 2, 1)
    assert project.inputs() == ["Kept", None]
    assert "1 of the 2 cases in golden@1 were erased" in load("golden@1").notes[0]
    assert project.get(f"/reviews/{erased}")["erased"]
    assert "erased" in project.put(exported).json()["warnings"][0]
    project.promote()
    assert project.inputs() == ["Kept"]


def test_content_that_is_missing_never_passes_for_a_gap(project, load):
    project.put(lines({"input": 1}, {"input": 2}))
    reader = DatasetReader(project.services, project.caller.project)
    lost = reader.manifest(reader.find("golden")).entries[0].content
    project.services.store.command("DELETE FROM content WHERE hash = %(lost)s", {"lost": lost})
    with pytest.raises(UnavailableError, match="rebuild"):
        load("golden")
