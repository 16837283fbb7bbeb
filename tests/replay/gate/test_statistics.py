import random

import pytest
from scipy import stats

from goldtrace_replay.gate.statistics import (
    Stratum,
    binomial_tail,
    mean_above_zero,
    permutation_test,
    streak_chance,
)


@pytest.mark.parametrize("trials", [1, 8, 100, 2000, 100_000])
@pytest.mark.parametrize("chance", [0, 1e-6, 0.01, 0.1, 0.5, 0.99, 1])
def test_the_binomial_tail_is_scipys(trials, chance):
    mean = round(trials * chance)
    for count in {0, 1, 3, mean - 9, mean, mean + 1, mean + 40, trials, trials + 1}:
        expected = stats.binom.sf(count - 1, trials, chance)
        assert binomial_tail(count, trials, chance) == pytest.approx(expected, 1e-7, 1e-300)


@pytest.mark.parametrize("size", [2, 3, 20, 10_000])
@pytest.mark.parametrize("mean", [-1, 0, 0.02, 0.3, 5])
def test_the_t_test_is_scipys(size, mean):
    rng = random.Random(size)
    values = [rng.gauss(mean, 1) for _ in range(size)]
    expected = stats.ttest_1samp(values, 0, alternative="greater").pvalue
    assert mean_above_zero(values) == pytest.approx(expected, 1e-7, 1e-300)


def test_one_stratum_is_fishers_test():
    expected = stats.fisher_exact([[7, 3], [4, 16]], alternative="greater").pvalue
    stratum = Stratum([1] * 7 + [0] * 3, [1] * 4 + [0] * 16)
    assert permutation_test([stratum]) == pytest.approx(expected)


@pytest.mark.parametrize(("worse", "better"), [(8, 0), (3, 9), (560, 440), (0, 0)])
def test_strata_of_one_pair_are_mcnemars_test(worse, better):
    strata = [Stratum([1], [0])] * worse + [Stratum([0], [1])] * better + [Stratum([1], [1])]
    assert permutation_test(strata) == pytest.approx(stats.binom.sf(worse - 1, worse + better, 0.5))


def test_counts_of_turns_are_permuted_whole():
    ours, theirs = [3, 2, 0, 3], [0, 1, 0, 3, 1]
    expected = stats.permutation_test((ours, theirs), lambda a, b: sum(a), alternative="greater")
    assert permutation_test([Stratum(ours, theirs)]) == pytest.approx(expected.pvalue)


@pytest.mark.parametrize(("k", "m"), [(1, 10), (5, 10), (20, 40)])
def test_the_chance_of_a_streak_after_a_clean_record_has_a_closed_form(k, m):
    assert streak_chance(k, k, m) == pytest.approx(k**k * m**m / (k + m) ** (k + m), 1e-6, 0)
