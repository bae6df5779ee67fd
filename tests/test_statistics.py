import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lerobot.utils.eval_stats import success_summary

from lerobot_bottle.evaluation.statistics import paired, wilson95


def table(both, only_first, only_second, neither):
    pairs = [(True, True)] * both + [(True, False)] * only_first + [(False, True)] * only_second
    return paired(*zip(*pairs, *[(False, False)] * neither, strict=True))


@given(st.integers(1, 300), st.floats(0, 1))
def test_the_interval_is_the_one_that_lerobot_eval_prints(episodes, rate):
    successes = round(rate * episodes)
    theirs = success_summary([True] * successes + [False] * (episodes - successes))["pc_success_ci95"]
    assert [100 * end for end in wilson95(successes, episodes)] == pytest.approx(theirs, abs=0.01)


def test_the_exact_test_against_worked_numbers():
    """Of 14 split episodes, 2 or fewer fall to one side in 2 * (1 + 14 + 91) of 2**14 ways."""
    result = table(36, 12, 2, 0)
    assert result["p_value"] == pytest.approx(212 / 2**14) and result["difference"] == pytest.approx(0.2)
    assert result["better"] == "first" and result["more_episodes"] is None
    assert table(90, 0, 5, 5)["better"] is None and table(90, 0, 6, 4)["better"] == "second"


@given(st.integers(1, 200), st.integers(0, 30), st.integers(0, 30), st.integers(0, 200))
def test_swapping_the_policies_mirrors_the_result(both, a, b, neither):
    one, other = table(both, a, b, neither), table(both, b, a, neither)
    low, high = one["difference95"]
    assert -1 <= low <= one["difference"] <= high <= 1 and low < high
    assert other["difference95"] == pytest.approx([-high, -low]) and one["p_value"] == pytest.approx(other["p_value"])
    assert (one["more_episodes"] or 0) > 0 if a != b and not one["better"] else one["more_episodes"] is None


@pytest.mark.parametrize("shares", [(0.85, 0.08, 0.04, 0.03), (0.3, 0.25, 0.2, 0.25), (0.96, 0.03, 0.01, 0)])
def test_the_interval_covers_and_the_episodes_asked_for_settle_it(shares):
    random = np.random.default_rng(0)
    intervals = [table(*counts)["difference95"] for counts in random.multinomial(100, shares, 200)]
    assert np.mean([low <= shares[1] - shares[2] <= high for low, high in intervals]) > 0.92
    needed = table(*(round(100 * share) for share in shares))["episodes_to_settle"]
    settled = [table(*counts)["better"] == "first" for counts in random.multinomial(needed, shares, 200)]
    assert 0.7 < np.mean(settled) < 0.9
