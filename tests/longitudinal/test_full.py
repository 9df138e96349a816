"""The full likelihood, against vinecopulib on a subject's whole vine, and by calibration."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import copulax as cx
from copulax.longitudinal.layout import Layout
from copulax.longitudinal.succession import previous_rows
from tests import peer
from tests.panels import ROLES

SUBJECTS, BLOCKS, TIMES = 64, 4, 2
MARGINS = cx.Margins.of([[1.0, 2.0], [0.5, -1.0]], scale=[2.0, 0.5])
WITHIN = cx.Vine.from_pairs(cx.Structure.cvine(TIMES), [cx.pair("clayton", 2.0, 90)])
# Three trees over two times reach into the second block back.
BETWEEN = [cx.pair("gaussian", 0.7), cx.pair("clayton", 1.0, 270), cx.pair("gaussian", -0.4)]
MODEL = cx.VineRegression(MARGINS, WITHIN, BETWEEN)
WHOLE = cx.block_vine(WITHIN, BLOCKS, BETWEEN)
EDGES = WHOLE.structure.edges


@jax.jit
def simulate(key):
    x_key, y_key, gap_key = jax.random.split(key, 3)
    x = jax.random.normal(x_key, (SUBJECTS, BLOCKS, TIMES, 2)).at[..., 0].set(1)
    y = cx.simulate_longitudinal(y_key, MARGINS, WHOLE, x)
    y = jnp.where(jax.random.uniform(gap_key, y.shape) < 0.1, jnp.nan, y)
    y, x, *labels = cx.Panel.balanced(y, x).linked()
    # With the types that `fit_longitudinal` gives, one compiled fit serves every test.
    return cx.Panel(y, x, *(label.astype(jnp.int32) for label in labels))


PANEL = jax.device_get(simulate(jax.random.key(0)))
FRAME = pd.DataFrame(
    {
        "subject": PANEL.subject.repeat(TIMES),
        "block": 2001 + PANEL.block.repeat(TIMES),
        "time": np.tile([1, 2], len(PANEL.y)),
        "x": PANEL.x[..., 1].ravel(),
        "y": PANEL.y.ravel(),
    }
)


def peer_log_likelihood(p):
    """Each subject's margins by SciPy, and by vinecopulib its wholly observed edges."""
    law = stats.norm(p[[0, 3]] + p[[1, 4]] * PANEL.x[..., 1], p[[2, 5]])
    u = law.cdf(PANEL.y).reshape(SUBJECTS, -1)
    inside, *across = (
        peer.bicop(cx.PairCopula(c.family, (value,), c.rotation))
        for c, value in zip([*WITHIN.pairs, *BETWEEN], p[6:], strict=True)
    )
    values, copula = {(v, frozenset()): column for v, column in enumerate(u.T)}, 0
    for first, second, given in EDGES:
        bicop = inside if first // TIMES == second // TIMES else across[len(given)]
        point = np.column_stack([values[v, frozenset(given)] for v in (first, second)])
        values[second, frozenset({*given, first})] = bicop.hfunc1(point)
        values[first, frozenset({*given, second})] = bicop.hfunc2(point)
        copula += np.nan_to_num(np.log(bicop.pdf(point)))
    return np.nansum(law.logpdf(PANEL.y).reshape(SUBJECTS, -1), axis=1), copula


def derivative(function, p, step=1e-4):
    return np.array([(function(p + h) - function(p - h)) / (2 * step) for h in step * np.eye(10)])


@pytest.mark.parametrize("method", ["simultaneous", "two-stage"])
def test_estimates_and_covariance_are_those_of_the_peers_likelihood(method):
    def equations(p):
        margins, copula = derivative(lambda p: np.array(peer_log_likelihood(p)), p).swapaxes(0, 1)
        return margins + copula * ((np.arange(10) >= 6) | (method == "simultaneous"))[:, None]

    fit = jax.device_get(cx.fit_full(MODEL, PANEL, method))
    expected = optimize.root(lambda p: equations(p).sum(axis=1), MODEL.params, tol=1e-6).x
    assert fit.status == cx.Status.CONVERGED
    assert np.max(np.abs(fit.params - expected) / fit.standard_errors) < 0.01
    assert_allclose(fit.log_likelihood, np.sum(peer_log_likelihood(fit.params)), atol=1e-6)

    hessian = derivative(lambda p: equations(p).sum(axis=1), fit.params).T
    influence, units = (
        np.linalg.solve(hessian, equations(fit.params)),
        np.outer(*[fit.standard_errors] * 2),
    )
    sandwich = influence @ influence.T * SUBJECTS / (SUBJECTS - 1)
    assert_allclose(fit.covariance / units, sandwich / units, atol=1e-3)


def test_rows_add_up_to_a_subjects_likelihood_in_any_order():
    order = np.random.default_rng(0).permutation(len(PANEL.y))
    shuffled = jax.tree.map(lambda leaf: leaf[order], PANEL._replace(previous=None))
    rows = jax.jit(MODEL.log_likelihood)(shuffled)
    assert_allclose(
        np.bincount(shuffled.subject, rows), sum(peer_log_likelihood(np.asarray(MODEL.params)))
    )


@pytest.mark.thorough
def test_intervals_cover():
    keys = jax.random.split(jax.random.key(1), 200)
    fits = [cx.fit_full(MODEL, jax.device_get(simulate(key))) for key in keys]
    fits = jax.tree.map(lambda *leaves: np.stack(leaves), *fits)
    covered = np.abs(fits.params - MODEL.params) < 1.96 * fits.standard_errors
    assert not fits.status.any()
    assert covered.mean(axis=0).min() > 0.88  # Four Monte Carlo errors below t's 94.5%.
    assert abs(covered.mean() - 0.945) < 0.02


def test_a_batch_of_traced_models_and_panels_lowers_for_a_gpu_without_calling_back():
    panels = jax.tree.map(lambda leaf: np.stack([leaf] * 2), PANEL._replace(previous=None))
    traced = jax.jit(jax.vmap(cx.fit_full, (None, 0))).trace(MODEL, panels)
    assert traced.out_info.covariance.shape == (2, 10, 10)
    assert "callback" not in traced.lower(lowering_platforms=("cuda",)).as_text()


def fit(frame=FRAME, **options):
    copulas = {"copulas": {(1, 2): ("clayton", 90)}, "shrinkage": False}
    between = {"likelihood": "full", "between": ["gaussian", ("clayton", 270), "gaussian"]}
    return cx.fit_longitudinal(frame, "y ~ x", **ROLES | copulas | between | options)


def test_the_estimator_agrees_with_the_pure_function_and_predicts_within_a_block():
    result, pure = fit(FRAME.dropna().sample(frac=1, random_state=0)), cx.fit_full(MODEL, PANEL)
    summary = result.summary()
    assert result.likelihood == "full" and summary.index[-2] == "clayton_270.theta[between 2]"
    assert_allclose(summary[["estimate", "se"]].T, [pure.params, pure.standard_errors], rtol=1e-3)

    new = pd.DataFrame({"subject": 0, "block": 2005, "time": [1, 2], "x": 0.0, "y": [3.0, np.nan]})
    mean, _, sd, second_mean, _, second_sd, theta = result.params[:7]
    level = [[stats.norm.cdf(3, mean, sd), 0.9]]
    upper = peer.bicop(cx.pair("clayton", theta, 90)).hinv1(np.array(level))[0]
    assert_allclose(
        result.forecast(new, parameter_uncertainty=False).icdf(0.9),
        stats.norm.ppf([0.9, upper], [mean, second_mean], [sd, second_sd]),
    )


@pytest.mark.parametrize(
    ("blocks", "previous"),
    [
        ([2001, 2002, 2003, 2004], [-1, 0, 1, 2]),
        ([0, 4, 12, 16], [-1, 0, -1, 2]),
        (["10", "11", "8", "9"], [3, 0, -1, 2]),
        (pd.to_datetime(["2001-01", "2001-02", "2001-03", "2001-05"]), [-1, 0, 1, -1]),
        (pd.Categorical.from_codes(range(4), list("dcba"), ordered=True), [-1, 0, 1, 2]),
    ],
)
def test_blocks_follow_in_order_and_not_across_one_left_out(blocks, previous):
    frame = FRAME.fillna(0).assign(block=pd.Series(blocks)[FRAME.block - 2001].array)
    cells = Layout.learn(frame, "y ~ x", **ROLES)[1]
    assert_array_equal(previous_rows(frame, "block", cells, len(cells.y))[:4], previous)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"likelihood": "ful"}, "Did you mean 'full'"),
        ({"likelihood": "composite"}, "needs likelihood='full'"),
        ({"between": ["gaussian"] * 25}, "1 to 24 trees"),
        ({"between": ("clayton", 180)}, "must list"),
        ({"between": "gausian"}, "Did you mean 'gaussian'"),
        ({"frame": FRAME[FRAME.block == 2001], "block": None}, "needs `block`"),
        ({"frame": FRAME[FRAME.block % 2 == FRAME.subject % 2]}, "no subject has two"),
        (
            {"frame": FRAME.assign(block=FRAME.block.map(lambda year: chr(65 + year % 26)))},
            "blocks in column",
        ),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(cx.InputError, match=message):
        fit(**options)


def test_the_pure_function_needs_copulas_between_blocks():
    with pytest.raises(cx.InputError, match="between"):
        cx.fit_full(MODEL.without_between(), PANEL)
    with pytest.raises(cx.InputError, match="C-vine in time order"):
        backwards = cx.Vine.from_pairs(cx.Structure.cvine([1, 0]), WITHIN.pairs)
        cx.VineRegression(MARGINS, backwards, BETWEEN)
