"""Many points are evaluated in blocks, which must give what one call gives."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import copulax as cx
from copulax.numerics.blocks import MANY_NUMBERS


@pytest.mark.parametrize(
    "method",
    [cx.pair("gumbel", 2.0, 90).hfunc2, cx.multivariate("clayton", 2.0, dimension=2).log_prob],
)
def test_blocks_keep_the_order_the_shape_and_the_gaps(method):
    u = np.random.default_rng(0).uniform(size=(3, MANY_NUMBERS // 5, 2))
    u[0, 7, 1] = u[-1, -1, 0] = np.nan
    found = method(u)
    assert found.shape == u.shape[:-1] and np.isnan(found).sum() == 2
    assert_allclose(found, jax.jit(method)(u), rtol=1e-12, atol=1e-14)
