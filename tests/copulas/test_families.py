"""Identities that every family must satisfy. A new family joins by being listed."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import copulax as cx
from copulax.copulas.families import FAMILIES
from tests import peer

POINTS = np.array([(0.2, 0.7), (0.5, 0.5), (0.93, 0.88), (0.04, 0.11), (0.3, 0.3), (0.7, 0.3)])
METHODS = ("log_prob", "cdf", "hfunc1", "hfunc2", "hinv1", "hinv2")


def typical(family):
    return jnp.array(FAMILIES[family].starts(jnp.asarray(0.35))[-1], float)


@pytest.fixture(params=FAMILIES)
def family(request):
    return request.param


@pytest.fixture
def copula(family):
    """A quarter turn, where there is one, since it both reflects and transposes."""
    return cx.pair(family, typical(family), FAMILIES[family].rotations[-1])


def test_conventions_match_vinecopulib_in_every_rotation(family):
    for rotation in FAMILIES[family].rotations:
        ours = cx.pair(family, typical(family), rotation)
        theirs = peer.bicop(ours)
        assert_allclose(ours.log_prob(POINTS), np.log(theirs.pdf(POINTS)), atol=1e-8)
        assert_allclose(ours.hinv2(POINTS), theirs.hinv2(POINTS), atol=1e-7)
        assert_allclose(ours.tau, theirs.tau, atol=1e-6)
        assert_allclose(ours.corner_dependence, theirs.taildep, atol=1e-9)


@pytest.mark.thorough
def test_h_functions_and_density_are_derivatives_of_the_cdf(copula):
    slopes = jax.vmap(jax.grad(copula.cdf))(POINTS)
    assert_allclose(slopes.T, [copula.hfunc1(POINTS), copula.hfunc2(POINTS)], atol=1e-10)
    mixed = jax.vmap(jax.hessian(copula.cdf))(POINTS)[:, 0, 1]
    assert_allclose(mixed, np.exp(copula.log_prob(POINTS)), rtol=1e-8)


def test_inverses_undo_h_functions_over_the_whole_box(family):
    rng = np.random.default_rng(1)
    params = [
        low + (high - low) * rng.uniform(size=4000) ** 3
        for low, high in (p.bounds for p in FAMILIES[family].parameters)
    ]
    copula = cx.pair(family, params, FAMILIES[family].rotations[-1])
    u = 1 / (1 + np.exp(rng.uniform(-25, 25, (4000, 2)) * rng.uniform(size=(4000, 1))))
    for inverse, forward, column in (
        (copula.hinv1, copula.hfunc1, 1),
        (copula.hinv2, copula.hfunc2, 0),
    ):
        found = np.asarray(inverse(u))
        for side in (-1, 1):  # The level lies between the values just either side of the root.
            nudged = u.copy()
            nudged[:, column] = np.clip(found * (1 + side * 1e-9) + side * 1e-140, 0, 1)
            assert np.all(side * (forward(nudged) - u[:, column]) >= -1e-13 * u[:, column])


@pytest.mark.thorough
def test_gradient_and_hessian_through_the_inverse_and_density(copula):
    def value(x):
        moved = cx.pair(copula.family, tuple(x[2:]), copula.rotation)
        return moved.log_prob(jnp.stack([x[0], moved.hinv1(x[:2])]))

    x = jnp.array([0.3, 0.6, *copula.params])
    value_and_gradient = jax.jit(jax.value_and_grad(value))
    steps = 1e-5 * np.eye(len(x))
    above, below = ([value_and_gradient(x + sign * step) for step in steps] for sign in (1, -1))
    slopes = [
        jax.tree.map(lambda a, b: (a - b) / 2e-5, a, b) for a, b in zip(above, below, strict=True)
    ]
    assert_allclose(value_and_gradient(x)[1], [s[0] for s in slopes], rtol=1e-6, atol=1e-8)
    product = jax.jit(lambda x: jax.jvp(jax.grad(value), (x,), (jnp.ones_like(x),))[1])(x)
    assert_allclose(product, sum(s[1] for s in slopes), rtol=1e-5, atol=1e-7)


def test_the_border_is_exact_or_finite(copula):
    border = np.array([(0, 0), (0, 1), (1, 0), (1, 1), (0.3, 0), (0.3, 1), (0, 0.3), (1, 0.3)])
    assert_array_equal(copula.cdf(border), border.min(axis=1))
    assert_array_equal(copula.hfunc1(border)[:6], border[:6, 1])
    gradients = jax.grad(lambda c, u: c.log_prob(u).sum(), (0, 1))(copula, border)
    chex.assert_tree_all_finite([copula.log_prob(border), gradients])


def test_draws_have_uniform_margins_and_the_right_tau(copula):
    draws = np.asarray(copula.sample(jax.random.key(0), (20_000,)))
    assert min(stats.kstest(column, "uniform").pvalue for column in draws.T) > 1e-3
    assert abs(stats.kendalltau(*draws.T).statistic - copula.tau) < 0.02  # Four standard errors.


def test_jit_and_vmap_agree_with_eager_and_trace_once(copula):
    def everything(copula, u):
        return [getattr(copula, method)(u) for method in METHODS]

    chex.clear_trace_counter()
    jitted = jax.jit(jax.vmap(chex.assert_max_traces(everything, 1), (None, 0)))
    weaker = jax.tree.map(lambda value: 0.99 * value, copula)
    for each in (copula, weaker):
        chex.assert_trees_all_close(jitted(each, POINTS), everything(each, POINTS), rtol=1e-10)


@pytest.mark.parametrize("family", [n for n, f in FAMILIES.items() if len(f.parameters) == 1])
def test_tau_inverts(family):
    tau = -np.array([0, 1e-7, 0.04, 0.05, 0.5, 0.97])
    assert_allclose(cx.pair_from_tau(family, tau, 90).tau, tau, rtol=1e-10, atol=1e-14)
    slope = jax.grad(lambda t: cx.pair_from_tau(family, t).tau)(0.4)
    assert_allclose(slope, 1, rtol=1e-9)
