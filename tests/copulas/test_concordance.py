import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from copulax.copulas.concordance import kendall_tau


@given(st.integers(4, 40) | st.integers(41, 5000), st.floats(-3, 3), st.sampled_from([1, 15]))
def test_tau_is_scipys_with_and_without_ties(size, slope, digits):
    x, noise = np.random.default_rng(size).normal(size=(2, size)).round(digits)
    y = slope * x + noise
    assert kendall_tau(x, y, np.ones(size)) == pytest.approx(stats.kendalltau(x, y)[0], abs=1e-12)
