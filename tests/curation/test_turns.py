import json

import pytest

from goldtrace_collector.curation.datasets import DatasetReader
from goldtrace_collector.curation.erasure import erase_cases, find_copies
from goldtrace_curation.formats import read_cases, write_cases
from goldtrace_curation.formats.jsonl import decode_cases
from goldtrace_curation.hashing import dataset_hash
from goldtrace_schemas import attributes
from goldtrace_schemas.errors import GoldtraceError


def talk(project, conversation, *messages, **options):
    extra = {attributes.CONVERSATION: conversation}
    return [
        project.trace(said, f"Reply {at}", extra=extra, looked_up=f"{conversation}/{at}", **options)
        for at, said in enumerate(messages)
    ]


def exported(project, reference="golden"):
    return project.http.get(f"/api/v1/datasets/{reference}/export").content


def histories(project, reference="golden"):
    cases = decode_cases(exported(project, reference), "export")
    return sorted([*(turn.input for turn in case.earlier_turns), case.input] for case in cases)


def test_a_case_carries_earlier_turns_whether_or_not_they_were_reviewed(project):
    first, second, _, fourth, _ = talk(project, "a", "hi", "rude", "cancel", "yes", "bye")
    talk(project, "a", "title this", workflow="titles")
    project.review("approved", first, fourth)
    project.review("rejected", second)
    project.promote()
    assert histories(project) == [["hi"], ["hi", "rude", "cancel", "yes"]]
    last = project.cases()[-1]
    assert last["conversation"] == "a"
    assert last["earlier_turns"][2]["recorded"]["tool_calls"][0]["result"] == "a/2"
    assert not project.promote()["created"]


def test_no_turn_is_a_duplicate_of_one_with_the_same_words(project):
    def say(conversation, *messages):
        extra = {attributes.CONVERSATION: conversation}
        return [project.trace(said, extra=extra) for said in messages]

    project.review("approved", *say("a", "hi", "yes", "yes"), *say("b", "hi", "yes"))
    assert project.promote()["cases"] == 5


def test_an_app_that_is_handed_its_history_gets_no_earlier_turns(project):
    asked = [{"role": "user", "content": "hi"}]
    again = [*asked, {"role": "assistant", "content": "Reply 0"}, {"role": "user", "content": "ok"}]
    project.review("approved", *talk(project, "a", {"messages": asked}, {"messages": again}))
    project.promote()
    assert [case["earlier_turns"] for case in project.cases()] == [[], []]


@pytest.mark.parametrize("file_format", ["jsonl", "csv"])
def test_an_export_holds_each_turn_once_and_reads_back_whole(project, tmp_path, file_format):
    turns = talk(project, "7", *(f"message {n}" for n in range(8)))
    project.review("approved", *turns[1::2])
    version = project.promote()
    file = tmp_path / f"cases.{file_format}"
    file.write_bytes(write_cases(decode_cases(exported(project), "export"), file_format))
    assert [file.read_text().count(f"message {n}") for n in range(8)] == [1] * 8
    cases = read_cases(file).cases
    assert dataset_hash(cases) == version["hash"]
    assert project.put(write_cases(cases), "copy").json()["hash"] == version["hash"]


def test_removing_or_editing_a_case_leaves_the_history_of_the_others(project):
    project.review("approved", *talk(project, "a", "one", "two", "three"))
    project.promote()
    first, second, _ = (case["id"] for case in project.cases())
    project.post("/datasets/golden/remove", {"ids": [first]})
    assert project.post("/datasets/golden/edit", {"id": second, "changes": {"critical": True}})
    assert histories(project) == [["one", "two"], ["one", "two", "three"]]


def test_a_file_that_lost_the_line_of_a_turn_says_so(project):
    project.review("approved", *talk(project, "a", "one", "two"))
    project.promote()
    with pytest.raises(GoldtraceError, match=r"cut: Case \w+ has the earlier turn .* line back"):
        decode_cases(exported(project).splitlines()[1], "cut")


def test_a_file_may_name_a_turn_by_its_case():
    lines = [{"id": "a", "input": "hi"}, {"input": "yes", "earlier_turns": [{"same_as": "a"}]}]
    cases = decode_cases("\n".join(map(json.dumps, lines)).encode(), "file")
    assert cases[1].earlier_turns[0].input == "hi"


def test_a_tables_own_conversation_column_stays_metadata(tmp_path):
    (file := tmp_path / "cases.csv").write_text("input,Conversation\nhi,about refunds\n")
    [case] = read_cases(file).cases
    assert (case.conversation, case.metadata) == (None, {"Conversation": "about refunds"})


def test_erasing_an_unreviewed_turn_erases_the_cases_after_it_for_good(project):
    first, secret, third, fourth = talk(project, "a", "hi", "my secret", "thanks", "bye")
    project.review("approved", first, third)
    project.promote()
    before = exported(project)
    name, services = project.caller.project, project.services
    assert find_copies(services, name, [secret]).versions == {
        "golden@1": [project.cases()[1]["id"]]
    }
    reader = DatasetReader(services, name)
    contents = reader.manifest(reader.find("golden")).contents_from([secret])
    assert any(b"my secret" in body for body in services.content.get(name, contents).values())

    erase_cases(services, project.caller, [secret])
    assert not services.content.get(name, contents)
    assert project.inputs("golden@1") == ["hi", None]
    project.review("approved", fourth)
    assert "earlier turn of its conversation was erased" in project.promote()["warnings"][0]
    assert histories(project) == [["hi"]]
    assert project.put(before, "copy").json()["cases"] == 1
