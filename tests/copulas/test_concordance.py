import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from copulax.copulas.concordance import kendall_tau, untied_taus


@given(st.integers(4, 40) | st.integers(41, 5000), st.floats(-3, 3), st.sampled_from([1, 15]))
def test_tau_is_scipys_with_and_without_ties(size, slope, digits):
    x, noise = np.random.default_rng(size).normal(size=(2, size)).round(digits)
    y = slope * x + noise
    assert kendall_tau(x, y, np.ones(size)) == pytest.approx(stats.kendalltau(x, y)[0], abs=1e-12)


@given(st.integers(4, 700), st.integers(0, 99))
def test_many_taus_at_once_match_scipy_and_leave_out_ties_and_gaps(rows, seed):
    columns = np.random.default_rng(seed).normal(size=(12, rows)).cumsum(axis=0)
    columns[10, 1], columns[11, 2] = columns[10, 0], np.nan
    pairs = np.column_stack(np.triu_indices(12, 1))
    truth = [stats.kendalltau(*columns[pair])[0] if pair[1] < 10 else np.nan for pair in pairs]
    assert_allclose(untied_taus(columns, pairs), truth, atol=1e-14)
