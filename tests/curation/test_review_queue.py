import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goldtrace_curation.review_queue import clusters
from goldtrace_curation.review_queue.sampler import ReviewProgress, Sampler
from goldtrace_curation.review_queue.urgency import Observed
from goldtrace_curation.review_queue.words import KnownInputs, nearly_same, words_of
from tests.curation.traffic import KINDS, make_traffic


def observed(texts, prefix="t", **facts):
    return [Observed(f"{prefix}{row}", text, **facts) for row, text in enumerate(texts)]


def messages(count, seed=0):
    return [text for _, text in make_traffic(count, seed)]


def picks(traffic, count, repeats=False, **progress):
    sampler, handled, found = Sampler(traffic), set(), []
    while len(found) < count:
        if not (pick := sampler.pick(ReviewProgress(handled, **progress), repeats=repeats)):
            break
        handled.add(pick.trace_id)
        found.append(pick)
    return found


@pytest.mark.parametrize(("size", "seed"), [(1000, 101), (2000, 102), (5000, 103)])
def test_thirty_picks_cover_ten_kinds_though_one_is_nine_tenths(size, seed):
    traffic = make_traffic(size, seed)
    found = picks(observed(text for _, text in traffic), 30)
    assert {traffic[int(pick.trace_id[1:])][0] for pick in found} == set(KINDS)


@given(st.lists(st.text('aZé 7"n:\\\n报价́ก') | st.text(), min_size=1))
def test_reading_texts_together_finds_the_words_of_each(texts):
    present, numbers = clusters.word_matrix(texts)
    words = list(numbers)
    found = [{words[column] for column in row.nonzero()[0]} for row in present.toarray()]
    assert found == [words_of(text) for text in texts]


def test_kinds_fitted_to_a_sample_are_found_in_all_the_traffic(monkeypatch):
    monkeypatch.setattr(clusters, "_FITTED_ROWS", 2500)
    test_thirty_picks_cover_ten_kinds_though_one_is_nine_tenths(5000, 1)


def test_problems_come_first_and_say_why():
    attempt = random.Random(0)
    traffic = [
        Observed(f"t{row}", text, latency_ms=attempt.lognormvariate(6.5, 0.5))
        for row, text in enumerate(messages(500))
    ]
    traffic += [
        Observed("slow", "Where is my order?", latency_ms=60_000),
        Observed("liked", "Where is my order?", feedback_score=1),
        Observed("disliked", "Where is my order?", feedback_score=0),
        Observed("failed", "Where is my order?", error="KeyError: 'label'"),
    ]
    found = picks(traffic, 5, flags={"t7": "schema failed"})
    assert [pick.trace_id for pick in found[:4]] == ["failed", "disliked", "t7", "slow"]
    for pick, words in zip(
        found, ["KeyError", "negative", "schema", "60,000 ms", "no case"], strict=True
    ):
        assert words in pick.reason


def test_a_flagged_trace_shows_its_flag_however_it_was_picked():
    traffic = observed(messages(50))
    found = picks(traffic, 50, True, flags={each.trace_id: "schema failed" for each in traffic})
    assert len(found) == 50
    assert {(pick.cause, pick.reason) for pick in found} == {
        ("flag", "Flagged: schema failed (49 more like it).")
    }


def test_one_repeated_error_does_not_flood_the_queue():
    flood = [
        Observed(f"flood{n}", text, error=f"Timeout after {n} ms calling 'tool_{chr(97 + n % 26)}'")
        for n, text in enumerate(messages(1000, seed=1))
    ]
    rare = Observed("rare", "Hello", error="ValueError: no label")
    found = [pick.trace_id for pick in picks([*flood, *observed(messages(500)), rare], 30)]
    assert "rare" in found[:2]
    assert 3 <= sum(each.startswith("flood") for each in found) <= 10


@pytest.mark.parametrize(
    ("case", "alike", "other"),
    [
        ("Where is my order #123?", "WHERE is my order #98765, please", "Cancel my order"),
        ("请问怎么开增值税发票？", "请问怎么开增值税发票呢", "请问怎么退货？"),
        ("मेरा ऑर्डर कहाँ है?", "मेरा ऑर्डर कहाँ है", "मुझे पैसे वापस चाहिए"),
        (
            '{"message": "Hi", "page": "a"}',
            '{"page": "a", "message": "hi!"}',
            '{"message": "Bye", "page": "a"}',
        ),
    ],
)
def test_near_duplicates_of_cases_are_skipped_unless_asked_for(case, alike, other):
    traffic = observed([alike, other])
    assert [pick.trace_id for pick in picks(traffic, 5, cases={"c": case})] == ["t1"]
    assert [pick.cause for pick in picks(traffic, 5, True, cases={"c": case})][1:] == ["repeat"]


def test_an_error_on_a_known_input_is_still_offered_once():
    traffic = observed(["Hello there"] * 3, error="Boom")
    assert len(picks(traffic, 5, cases={"c": "Hello there"})) == 1


def test_inputs_that_may_differ_past_their_preview_are_not_duplicates():
    assert len(picks(observed([("Long template. " * 30)[:300]] * 3), 5)) == 3


def test_a_duplicate_returns_when_its_original_is_no_longer_handled():
    sampler = Sampler(observed(["How do I reset my password", "How do I reset my password now"]))
    assert sampler.pick(ReviewProgress({"t0"})) is None
    assert sampler.pick(ReviewProgress(set())) is not None


@given(st.lists(st.text(max_size=12), min_size=1, max_size=8))
def test_any_traffic_can_be_reviewed_to_the_end(texts):
    assert len({pick.trace_id for pick in picks(observed(texts), 20, repeats=True)}) == len(texts)


def test_the_index_finds_what_comparing_every_pair_finds():
    inputs = [words_of(text) for text in messages(600)]
    known = KnownInputs(len)
    for row, words in enumerate(inputs[:300]):
        known.add(row, words)
    found = [known.match(words) is not None for words in inputs[300:]]
    assert found == [any(nearly_same(a, b) for b in inputs[:300]) for a in inputs[300:]]
    assert any(found)
