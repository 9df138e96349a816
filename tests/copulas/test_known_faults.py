"""Inputs on which other libraries have failed, with values from mpmath or closed forms."""

import pickle

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import copulax as cx

# fmt: off
CASES = [
    ("bb7", (6, 2), 0, "log_prob", (0.999, 0.999), 7.24642336039),
    ("bb7", (6, 2), 0, "hfunc1", (0.999, 0.999), 0.561231024155),
    ("bb7", (5, 20), 0, "log_prob", (1e-10, 1e-10), 24.6494216473),
    ("bb6", (6, 8), 0, "log_prob", (0.999, 0.999), 9.38604908583),
    ("bb1", (7, 7), 0, "log_prob", (1e-7, 1e-7), 18.6296784344),
    ("bb8", (6, 0.5), 90, "log_prob", (0.2, 0.7), 0.384262539213),
    ("joe", 30, 0, "log_prob", (1 - 1e-6, 1 - 1e-6), 15.8196169328),
    ("joe", 20, 0, "hinv1", (0.95, 0.5), 0.949820481807),
    ("gumbel", 50, 0, "log_prob", (1 - 1e-8, 1 - 1e-8), 20.9400696246),
    ("gumbel", 50, 0, "hfunc1", (1 - 1e-8, 1 - 1e-8), 0.506979739824),
    ("frank", 35, 0, "hfunc1", (0.99, 0.99), 0.772014826748),
    ("frank", 35, 0, "cdf", (0.99, 0.99), 0.982607099328),
    ("frank", 0, 0, "log_prob", (0.2, 0.7), 0),
    ("frank", 0, 0, "hfunc1", (0.2, 0.7), 0.7),
    ("frank", 1e-9, 0, "log_prob", (0.2, 0.7), -1.2e-10),
    ("frank", -2.5, 0, "log_prob", (0, 0), np.log(0.223563724585)),
    ("frank", -2.5, 0, "log_prob", (1, 0), np.log(2.72356372458)),
    ("clayton", 1e-10, 0, "cdf", (0.2, 0.7), 0.140000000008),
    ("clayton", 1e-10, 0, "log_prob", (0.2, 0.7), -3.92066679e-11),
    ("clayton", 2, 90, "cdf", (0.2, 0.7), 0.0802214680134),
    ("clayton", 2, 270, "cdf", (0.2, 0.7), 0.0312368148611),
    ("clayton", 2, 90, "cdf", (0.3, 0), 0),
    ("gaussian", 0.5, 0, "log_prob", (1e-15, 1e-15), 21.1654962327),
    ("gaussian", 0.99, 0, "log_prob", (0.001, 0.999), -943.445517129),
    ("gaussian", 0.6, 0, "hinv2", (0.5, 0.9), 0.779032845388),
    ("student", (0.5, 2.5), 0, "cdf", (0.2, 0.7), 0.173331849275),
]
# At ψ = 0.4, θ = 3 and (0.2, 0.7): the CDF, log density, hfunc1 and hfunc2.
TAWN = {
    ("tawn1", 0): (0.193198060024, -0.259452868280, 0.927578288522, 0.076297119365),
    ("tawn1", 90): (0.065618813601, 0.612795743020, 0.679256014963, 0.329309537008),
    ("tawn1", 180): (0.162363997562, -0.412303250146, 0.802506207092, 0.125690821576),
    ("tawn1", 270): (0.104255159091, 0.061895370007, 0.529640019254, 0.202720308161),
    ("tawn2", 0): (0.161408558754, -0.357320128538, 0.806668227746, 0.139074635232),
    ("tawn2", 90): (0.088851103018, -0.193346490781, 0.477300726288, 0.135934296971),
    ("tawn2", 180): (0.195395610775, -0.483277261847, 0.925583036966, 0.039478241334),
    ("tawn2", 270): (0.092267592629, 0.349826447987, 0.620772617213, 0.326614554677),
}
# fmt: on


@pytest.mark.parametrize(("family", "params", "rotation", "method", "u", "truth"), CASES)
def test_value(family, params, rotation, method, u, truth):
    assert_allclose(
        getattr(cx.pair(family, params, rotation), method)(u), truth, rtol=1e-11, atol=1e-15
    )


@pytest.mark.parametrize(("family", "rotation"), TAWN)
def test_rotations_keep_the_tawn_types_apart(family, rotation):
    c, u = cx.pair(family, (0.4, 3), rotation), (0.2, 0.7)
    assert_allclose(
        [c.cdf(u), c.log_prob(u), c.hfunc1(u), c.hfunc2(u)],
        TAWN[family, rotation],
        atol=1e-12,
        rtol=0,
    )


def test_limits_of_families():
    assert_allclose(np.exp(cx.pair("bb1", (0, 2)).log_prob((0.2, 0.7))), 0.466264, atol=1e-6)
    assert_allclose(jax.grad(lambda t: cx.pair("frank", t).log_prob((0.2, 0.7)))(0.0), -0.12)


def test_franks_tau():
    assert_allclose(
        cx.pair("frank", np.array([1e-6, -1e-6])).tau, [1e-6 / 9, -1e-6 / 9], rtol=1e-12
    )
    assert_allclose(cx.pair("frank", 5).tau, 0.456700958, atol=1e-9)
    assert_allclose(cx.pair_from_tau("frank", 0.97).params[0], 131.667588985, rtol=1e-11)


def test_joe_draws_do_not_pile_up_at_one():
    draws = np.asarray(cx.pair("joe", 20).sample(jax.random.key(0), 100_000))
    assert draws.min() > 0 and draws.max() < 1
    assert stats.kstest(draws[:, 1], "uniform").pvalue > 1e-3


def test_keys_decide_the_draws():
    copula, keys = cx.pair("clayton", 2), jax.random.split(jax.random.key(0))
    first, second = jax.vmap(lambda key: copula.sample(key, (5,)))(keys)
    assert_allclose(first, copula.sample(keys[0], (5,)), rtol=1e-14)
    assert not np.any(first == second)


def test_pickling():
    copula = cx.pair("bb7", (6, 2), 180)
    assert_array_equal(
        pickle.loads(pickle.dumps(copula)).log_prob((0.2, 0.7)), copula.log_prob((0.2, 0.7))
    )


def test_tawn_without_weights_is_independence_even_in_the_corner():
    copula, u = (
        cx.pair("tawn", (0, 0, 5), 180),
        np.array([(1e-300, 1e-300), (1e-100, 1e-300), (0.2, 0.7)]),
    )
    assert_allclose(copula.log_prob(u), 0, atol=1e-15)
    assert_allclose(copula.hinv1(u), u[:, 1], atol=1e-14)
