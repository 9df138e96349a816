"""The Bayesian models in single precision."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import copulax as cx

KEY = jax.random.key(0)
NOISE = np.random.default_rng(0).normal(size=(3, 200, 2))
DATA = special.ndtr(NOISE @ [[1, 0.6], [0, 0.8]])


@pytest.mark.thorough
def test_single_precision_agrees_with_double():
    def summaries(u):
        pooled, grouped = (
            cx.fit_hierarchical(KEY, u, "gaussian"),
            cx.group_copulas(KEY, u, "gaussian"),
        )
        assert pooled.tau.dtype == grouped.tau_mean.dtype == u.dtype
        return pooled.tau.mean(axis=0), grouped.tau_mean, pooled.tau.std(axis=0)

    double = summaries(DATA)
    with jax.enable_x64(False):
        single = summaries(DATA.astype(np.float32))
    assert_allclose(single, double, atol=0.1 * double[2].min())
