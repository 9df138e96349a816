import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import copulax as cx

CLAYTON = cx.pair("clayton", 2.0)


def test_parameters_vary_by_row():
    rho, nu, u = np.array([-0.5, 0.1, 0.8]), np.array([2.5, 7, 90]), np.full((3, 2), (0.2, 0.9))
    one_by_one = [cx.pair("student", p).hinv1(u[0]) for p in zip(rho, nu, strict=True)]
    assert_allclose(cx.pair("student", (rho, nu)).hinv1(u), one_by_one, rtol=1e-12)
    assert cx.pair("student", (rho, 4)).sample(jax.random.key(0), (5,)).shape == (5, 3, 2)
    assert cx.pair("bb7", (nu, 2)).tail_dependence.lower.shape == (3,)


def test_a_gap_or_a_traced_mistake_gives_nan():
    assert np.isnan(CLAYTON.log_prob([(0.2, 0.7), (np.nan, 0.7)])).tolist() == [False, True]
    assert np.isnan(jax.jit(CLAYTON.hfunc1)(np.array([0.2, 1.5])))
    assert np.isnan(jax.jit(lambda t: cx.pair("gumbel", t).log_prob((0.2, 0.7)))(0.5))


def test_a_masked_gap_does_not_spoil_the_gradient():
    def total(theta, u):
        return jax.numpy.nansum(cx.pair("clayton", theta).log_prob(u))

    u = np.array([(0.2, 0.7), (np.nan, 0.7)])
    assert_allclose(jax.grad(total)(2.0, u), jax.grad(total)(2.0, u[:1]))


def test_repr_rebuilds_the_copula():
    assert repr(cx.pair("bb7", (6, 2.5), 180)) == "pair('bb7', (6.0, 2.5), rotation=180)"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cx.pair("claytn", 2), "Did you mean 'clayton'"),
        (lambda: cx.pair("gumbel", 0.5), r"theta must lie in \[1, inf\), but is 0.5"),
        (lambda: cx.pair("gaussian", np.nan), "rho must lie in"),
        (lambda: cx.pair("bb1", 2), r"2 parameter\(s\) \(theta, delta\)"),
        (lambda: cx.pair("bb1", (np.ones(2), np.ones(3))), "broadcast"),
        (lambda: cx.pair("joe", 2, 45), "rotation 45"),
        (lambda: CLAYTON.cdf([(0.1, 0.2), (0.3, 1.2)]), r"u\[1, 1\] is 1.2"),
        (lambda: CLAYTON.cdf(np.ones((2, 3))), r"shape \(..., 2\)"),
        (lambda: CLAYTON.cdf(["a", "b"]), "numbers"),
        (lambda: cx.pair("joe", np.ones(3)).cdf(np.ones((4, 2))), "broadcast"),
        (lambda: cx.pair_from_tau("clayton", -0.2), "90 and 270"),
        (lambda: cx.pair_from_tau("frank", 1), "must lie in"),
        (lambda: cx.pair_from_tau("bb1", 0.2), "one parameter"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(cx.InputError, match=message):
        call()
