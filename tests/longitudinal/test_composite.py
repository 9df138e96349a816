"""The pure functions, against SciPy, vinecopulib and automatic second derivatives."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import pyvinecopulib as pv
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import copulax as cx
from copulax.longitudinal.blocks import block_structure
from tests import peer

PAIRS = [cx.pair("clayton", 2.0), cx.pair("gaussian", 0.6), cx.pair("clayton", 1.0, 90)]
VINE = cx.Vine.from_pairs(cx.Structure.cvine(3), PAIRS)
MARGINS = cx.Margins.of(
    [[1.0, 2.0], [0.5, 0.7], [-0.4, 0.0]],
    scale=[2.0, 0.5, 0.1],
    df=5.0,
    link=["identity", "log", "logit"],
    errors=["normal", "student", "normal"],
    widths=[2, 2, 1],
)
MODEL = cx.VineRegression(MARGINS, VINE)
BLOCKS = cx.block_vine(VINE, 2, [cx.pair("gaussian", 0.7)] * 2)


@jax.jit
def simulate(key):
    x_key, y_key, gap_key = jax.random.split(key, 3)
    x = jax.random.normal(x_key, (200, 2, 3, 2)).at[..., 0].set(1).at[:, :, 2, 1].set(0)
    y = cx.simulate_longitudinal(y_key, MARGINS, BLOCKS, x)
    return cx.Panel.balanced(jnp.where(jax.random.uniform(gap_key, y.shape) < 0.1, jnp.nan, y), x)


PANEL = jax.device_get(simulate(jax.random.key(0)))


def peer_log_likelihood(p):
    """Margins by SciPy, and by vinecopulib each edge whose variables are all observed."""
    y, x = PANEL.y.T, PANEL.x[..., 1].T
    laws = [
        stats.norm(p[0] + p[1] * x[0], p[2]),
        stats.t(p[6], np.exp(p[3] + p[4] * x[1]), p[5]),
        stats.norm(special.expit(p[7]), p[8]),
    ]
    u = np.column_stack([law.cdf(values) for law, values in zip(laws, y, strict=True)])
    a, b, c = (
        peer.bicop(cx.PairCopula(e.family, (value,), e.rotation))
        for e, value in zip(PAIRS, p[9:], strict=True)
    )
    conditionals = np.column_stack([a.hfunc1(u[:, :2]), b.hfunc1(u[:, ::2])])
    edges = np.log([a.pdf(u[:, :2]), b.pdf(u[:, ::2]), c.pdf(conditionals)])
    return np.nansum([law.logpdf(values) for law, values in zip(laws, y, strict=True)]), np.nansum(
        edges
    )


@pytest.mark.parametrize("method", ["simultaneous", "two-stage"])
def test_estimates_maximise_the_peers_likelihood(method):
    fit, truth = cx.fit_composite(MODEL, PANEL, method), np.asarray(MODEL.params)

    def best(objective, start):
        bounds = [sorted([0.4 * value, 1.6 * value]) for value in start]
        return optimize.minimize(lambda p: -objective(p), start, bounds=bounds, tol=1e-14).x

    if method == "simultaneous":
        expected = best(lambda p: sum(peer_log_likelihood(p)), truth)
    else:
        first = best(lambda p: peer_log_likelihood([*p, *truth[9:]])[0], truth[:9])
        expected = [*first, *best(lambda p: peer_log_likelihood([*first, *p])[1], truth[9:])]
    assert fit.status == cx.Status.CONVERGED
    assert_allclose(fit.log_likelihood, sum(peer_log_likelihood(np.asarray(fit.params))), atol=1e-6)
    assert np.max(np.abs(fit.params - np.array(expected)) / fit.standard_errors) < 0.01


@pytest.mark.parametrize("method", ["simultaneous", "two-stage"])
@pytest.mark.thorough
def test_covariance_is_the_sandwich_of_exact_derivatives(method):
    def equations(params):
        scores = jax.jacfwd(lambda p: MODEL.with_params(p).log_likelihood(PANEL))(params)
        if method == "two-stage":
            marginal = jax.jacfwd(lambda p: MARGINS.with_params(p).linearise(PANEL)[0].sum(0))(
                params[:9]
            )
            scores = scores.at[:, :9].set(marginal)
        return scores.sum(axis=0), scores

    fit = cx.fit_composite(MODEL, PANEL, method)
    hessian, scores = jax.jit(jax.jacfwd(equations, has_aux=True))(fit.params)
    influence = np.linalg.solve(hessian, scores.reshape(200, 2, -1).sum(axis=1).T)
    units = np.outer(fit.standard_errors, fit.standard_errors)
    assert_allclose(
        fit.covariance / units, influence @ influence.T * (200 / 199) / units, atol=1e-4
    )


@pytest.mark.thorough
def test_batched_fits_equal_single_fits_and_intervals_cover():
    panels = jax.vmap(simulate)(jax.random.split(jax.random.key(0), 200))
    panels = panels._replace(y=panels.y.at[-1].set(jnp.inf))
    fits = jax.jit(jax.vmap(lambda panel: cx.fit_composite(MODEL, panel)))(panels)
    assert fits.status.tolist() == [cx.Status.CONVERGED] * 199 + [cx.Status.NOT_FINITE]
    single = cx.fit_composite(MODEL, jax.tree.map(lambda leaf: leaf[3], panels))
    chex.assert_trees_all_close(single.params, fits.params[3], rtol=1e-5)
    covered = np.abs(fits.params - MODEL.params)[:-1] < 1.96 * fits.standard_errors[:-1]
    assert covered.mean(axis=0).min() > 0.89  # Four Monte Carlo errors below 95%.
    assert abs(covered.mean() - 0.95) < 0.02


def test_block_structure_has_the_thesis_conditioning_sets():
    assert block_structure((4,) * 4, 3).size == 42
    for first, second, given in block_structure((3,) * 3, 8).edges:
        start, end = first // 3 * 3, second // 3 * 3
        expected = {*range(start, first)}
        if start != end:
            expected |= {*range(start + 3, end), *range(end, second)}
        assert set(given) == expected


def test_every_simulated_block_follows_the_c_vine():
    draws = np.asarray(BLOCKS.sample(jax.random.key(0), 20_000))
    within = pv.Vinecop.from_structure(
        structure=pv.CVineStructure([3, 2, 1]),
        pair_copulas=[
            [peer.bicop(cx.pair("gaussian", 0.6)), peer.bicop(PAIRS[0])],
            [peer.bicop(cx.pair("clayton", 1.0, 270))],
        ],
    )
    for block in (draws[:, :3], draws[:, 3:]):
        cells = np.histogramdd(within.rosenblatt(block), 4, [(0, 1)] * 3)[0]
        assert stats.chisquare(cells.ravel()).pvalue > 1e-3
    assert abs(np.corrcoef(special.ndtri(draws[:, [0, 3]]).T)[0, 1] - 0.7) < 0.015


def test_a_batched_fit_lowers_for_a_gpu_without_calling_back():
    fit = jax.jit(jax.vmap(lambda key: cx.fit_composite(MODEL, simulate(key)).standard_errors))
    lowered = fit.trace(jax.random.split(jax.random.key(0))).lower(lowering_platforms=("cuda",))
    assert "callback" not in lowered.as_text()
