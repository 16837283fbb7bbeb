"""Recall, precision, MRR and nDCG, from a case's ids or its approved documents."""

import random

import pytest

from goldtrace_curation.source import load_dataset
from tests.evaluators.scoring import run, score, scorer_of
from tests.support.environments import bare_package


def retrieved(*ids, name="search", **fields):
    documents = [{"id": each, "content": f"the text of {each}"} for each in ids]
    return {"name": name, "documents": documents, **fields}


def recall(calls, relevant=None, settings=(), **case):
    metadata = {} if relevant is None else {"relevant_ids": relevant}
    written = {"type": "retrieval", **dict(settings)}
    return score(written, "x", {"retrievals": calls}, metadata=metadata, **case)


@pytest.mark.parametrize("k", [1, 3, 10, 50])
def test_the_metrics_equal_trec_evals_on_random_rankings(k, monkeypatch):
    monkeypatch.syspath_prepend(bare_package("pytrec-eval-terrier==0.5.11"))
    import pytrec_eval

    # trec_eval has no cut-off for the reciprocal rank, so it is given only the first k for that.
    names = {"recall": f"recall_{k}", "precision": f"P_{k}", "ndcg": f"ndcg_cut_{k}"}
    scorer = scorer_of({m: {"type": "retrieval", "metric": m, "k": k} for m in [*names, "mrr"]})
    chance, ids = random.Random(k), [f"d{n}" for n in range(30)]
    for trial in range(250):
        ranking = chance.sample(ids, chance.randint(1, 25))
        judged = chance.sample(ids, chance.randint(1, 12))
        is_graded = trial % 2
        grades = {each: chance.randint(0, 3) if is_graded else 1 for each in judged}
        grades[judged[0]] = max(1, grades[judged[0]])
        reference = pytrec_eval.RelevanceEvaluator({"q": grades}, {*names.values(), "recip_rank"})
        whole, first = (
            reference.evaluate({"q": {each: -float(at) for at, each in enumerate(part)}})["q"]
            for part in (ranking, ranking[:k])
        )
        expected = {metric: whole[name] for metric, name in names.items()}
        relevant = {"relevant_ids": grades if is_graded else judged}
        scores = run(scorer, "x", {"retrievals": [retrieved(*ranking)]}, metadata=relevant)
        ours = {metric: each.value for metric, each in scores.items()}
        assert ours == pytest.approx(expected | {"mrr": first["recip_rank"]}, abs=1e-12)


@pytest.mark.parametrize(
    "relevant",
    [
        ["7", "9"],
        [7, 9],
        "7, 9",
        "7;9",
        "7|9",
        "7\r\n9",
        '["7", "9"]',
        "['7', '9']",
        {"7": 2, "9": 1},
    ],
)
def test_ids_are_read_as_people_write_them(relevant):
    assert recall([retrieved("7", "8")], relevant).value == 0.5


@pytest.mark.parametrize("relevant", [{"7": "high"}, [["7"]], True])
def test_ids_that_cannot_be_read_leave_the_case_unscored(relevant):
    result = recall([retrieved("7")], relevant)
    assert result.status == "unscored"
    assert "must be a list of ids" in result.reason


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cases.jsonl", '{"input": "q", "relevant_ids": ["7", "9"]}'),
        ("cases.jsonl", '{"input": "q", "metadata": {"relevant_ids": ["7", "9"]}}'),
        ("cases.csv", 'input,relevant_ids\nq,"7, 9"'),
    ],
)
def test_a_file_may_give_the_ids_as_a_key_or_column_of_their_own(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    dataset = load_dataset(name, tmp_path)
    assert recall([retrieved("7")], dataset.cases[0].metadata["relevant_ids"]).value == 0.5
    assert not dataset.notes


def test_the_approved_documents_are_relevant_unless_the_case_names_others():
    recorded = {"output": "x", "retrievals": [retrieved("a", "b", "c")]}
    calls = [retrieved("a", "z", "b")]
    assert recall(calls, settings={"k": 2}, recorded=recorded).value == 0.5
    assert recall(calls, ["z"], recorded=recorded).value == 1
    corrected = {"verdict": "corrected", "reviewer": "r"}
    assert recall(calls, recorded=recorded, review=corrected).status == "skipped"
    assert recall(calls, recorded={"retrievals": [retrieved("a")]}).status == "skipped"


def test_documents_with_no_ids_are_known_by_their_text():
    def texts(*contents):
        return [{"name": "search", "documents": [{"content": each} for each in contents]}]

    recorded = {"output": "x", "retrievals": texts("one text", "another text")}
    assert recall(texts("one text"), recorded=recorded).value == 0.5
    assert recall(texts("d1", "d3"), ["d1", "d2"]).value == 0.5
    assert "have no ids" in recall(texts("one text"), ["d1"]).reason


def test_an_agents_searches_make_one_ranking_with_each_document_once():
    calls = [retrieved("a", "a"), retrieved("a", "b", name="faq")]
    assert recall(calls, ["a", "b"], {"metric": "precision", "k": 2}).value == 1
    assert recall(calls, ["a", "b"], {"retriever": "search"}).value == 0.5
    assert recall([], ["a"]).value == 0


@pytest.mark.parametrize("rung", ["recording", "shared", "reworded", "stub"])
def test_a_retriever_that_did_not_run_is_not_scored(rung):
    result = recall([retrieved("a", answered_from=rung)], ["a"])
    assert (result.status, result.value) == ("unscored", None)
    assert "tools: {search: live}" in result.reason


def test_a_threshold_passes_or_fails_each_case():
    result = recall([retrieved("a")], ["a", "b"], {"threshold": 1})
    assert (result.status, result.value) == ("fail", None)
    assert result.reason == "scored 0.5, threshold 1: the first 10 lack b"
