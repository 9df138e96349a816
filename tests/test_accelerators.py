"""Single precision, and lowering for GPUs and TPUs, which needs no such hardware."""

import re

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import copulax as cx
from copulax import bayes, polya, regression

KEY = jax.random.key(0)
CHANCE = np.random.default_rng(0)
Z = CHANCE.normal(size=(400, 3)) @ np.linalg.cholesky(np.where(np.eye(3), 1, 0.55)).T
U, X = special.ndtr(Z), CHANCE.uniform(-1, 1, 400)
FRAME = pd.DataFrame({"x": X, "a": X + Z[:, 0], "b": Z[:, 1], "wave": np.sin(3 * X) + Z[:, 2] / 4})
FRAME["two"] = np.where(Z[:, 2] > 0, 4 + X, -2) + CHANCE.normal(size=400)
PAIRS = [("student", (0.5, 5.0)), ("gumbel", 1.5), ("frank", 2.0)]


def vine():
    return cx.Vine.from_pairs(cx.Structure.cvine(3), [cx.pair(*own) for own in PAIRS])


def composite(u):
    margins = cx.Margins.of(np.zeros((3, 1), np.float32))
    panel = cx.Panel.balanced(u.reshape(100, 4, 3), np.ones((100, 4, 3, 1), np.float32))
    chain = cx.Vine.from_pairs(cx.Structure.cvine(3), [cx.pair("gaussian", 0.5)] * 3)
    return cx.fit_full(cx.VineRegression(margins, chain, chain.pairs[:1]), panel)


def of_recipe(make):
    def core(u):
        layout = (recipe := make(dtype="float32")).layout(FRAME)
        return recipe.estimate(KEY, jax.tree.map(jax.numpy.asarray, layout.problem(FRAME)), layout)

    return core


def logits(u):
    return list(jax.scipy.special.logit(u[:, :2]).reshape(4, 100, 2))


CORES = {
    "pair": lambda u: cx.maximum_likelihood(u[:, :2], "bb1"),
    "vine": lambda u: (cx.estimate_vine(u, vine(), standard_errors=False), vine().sample(KEY, 9)),
    "multivariate": lambda u: cx.multivariate_mle(u, "student", max_gaps=0),
    "longitudinal": composite,
    "hierarchical": lambda u: bayes.quadrature(KEY, bayes.Tables.of(["gaussian"] * 4, logits(u))),
    "exact": lambda u: bayes.exact_posterior(bayes.GroupingTables.of(logits(u), "gaussian")),
    "collapsed": lambda u: bayes.collapsed_chain(
        KEY, bayes.GroupingTables.of(logits(u), "gaussian")
    ),
    "tree": lambda u: polya.posterior_tree(u[:, 0], 0, 1, levels=5).log_prob(u[:, 1]),
    "mixture": of_recipe(lambda **own: regression.Mixture("two ~ x", select=True, **own)),
    "spline": of_recipe(lambda **own: regression.Spline("wave ~ x", **own)),
    "copula regression": of_recipe(
        lambda **own: regression.CopulaRegression(
            ["a ~ x", "b ~ x"], "gumbel", margins="normal", **own
        )
    ),
}


@pytest.mark.parametrize("name", CORES)
def test_a_core_lowers_in_full_single_precision_with_no_call_to_the_host(name):
    with jax.enable_x64(False):
        flat = jax.jit(lambda u: jax.tree.leaves(CORES[name](u)))
        text = jax.export.export(flat, platforms=["cuda", "tpu"])(
            U.astype(np.float32)
        ).mlir_module()
    assert "callback" not in text and "f64" not in text
    products = re.findall(r"stablehlo\.dot_general.*xf32>", text)
    assert [line[-200:] for line in products if "HIGHEST" not in line] == []


def by_likelihood(fit):
    def figures(dtype):
        found = fit(dtype)
        return found.model.params if hasattr(
            found, "method"
        ) else found.estimates, found.standard_errors

    return figures


def by_summary(fit):
    return lambda dtype: tuple(fit(dtype).summary()[["mean", "sd"]].to_numpy().T)


def by_law(fit):
    """The mean's standard error is at least the law's deviation over the root of the rows."""
    return lambda dtype: ((law := fit(dtype)).mean, law.sd / len(FRAME) ** 0.5)


ESTIMATES = {
    "vine": by_likelihood(lambda t: cx.fit_vine(U.astype(t), vine(), "joint")),
    "multivariate": by_likelihood(lambda t: cx.fit_multivariate(U.astype(t), "gumbel")),
    "joint": by_likelihood(lambda t: cx.fit_joint(Z.astype(t), "gaussian", "normal", "joint")),
    "mixture": by_summary(lambda t: cx.fit_mixture(KEY, FRAME, "two ~ x", method="map", dtype=t)),
    "copula regression": by_summary(
        lambda t: cx.fit_copula_regression(KEY, FRAME, ["a ~ x", "b ~ x"], dtype=t)
    ),
    "spline": by_law(
        lambda t: cx.fit_spline(KEY, FRAME, "wave ~ x", knots="cluster", dtype=t).predict(
            FRAME[:20]
        )
    ),
    "Pólya regression": by_law(
        lambda t: polya.regress(KEY, X.astype(t), FRAME.wave.to_numpy(t)).predict(X[:20].astype(t))
    ),
}


@pytest.mark.thorough
@pytest.mark.parametrize("name", ESTIMATES)
def test_single_precision_lies_within_a_tenth_of_a_standard_error(name):
    double, error = map(np.asarray, ESTIMATES[name]("float64"))
    with jax.enable_x64(False):
        single = np.asarray(ESTIMATES[name]("float32")[0])
    assert np.isfinite(error).mean() > 0.7 and np.nanmax(np.abs(single - double) / error) < 0.1


@pytest.mark.parametrize(
    "fit",
    [
        lambda n: cx.select_vine(U[:n], ["independence", "gaussian", "clayton"]),
        pytest.param(
            lambda n: cx.select_pair(U[:n, :2], ["clayton", "joe"]), marks=pytest.mark.thorough
        ),
        pytest.param(
            lambda n: cx.fit_joint(Z[:n], "gaussian", "normal"), marks=pytest.mark.thorough
        ),
        pytest.param(
            lambda n: cx.fit_hierarchical(KEY, [U[:n, :2]] * 3, "gaussian"),
            marks=pytest.mark.thorough,
        ),
        pytest.param(
            lambda n: cx.fit_mixture(KEY, FRAME[:n], "two ~ x", method="map"),
            marks=pytest.mark.thorough,
        ),
        pytest.param(
            lambda n: cx.fit_spline(KEY, FRAME[:n], "wave ~ x"), marks=pytest.mark.thorough
        ),
        pytest.param(lambda n: polya.fit_density(KEY, X[:n]), marks=pytest.mark.thorough),
    ],
)
def test_a_slightly_different_size_compiles_nothing(fit, caplog):
    fit(400)
    with jax.log_compiles():
        fit(391)
    assert [r.message[:80] for r in caplog.records if r.message.startswith("Compiling")] == []


@pytest.mark.thorough
@pytest.mark.parametrize(
    "fit",
    [
        lambda: cx.lpds(KEY, regression.Mixture("two ~ x", method="map"), FRAME, folds=2),
        lambda: cx.fit_mixture(KEY, FRAME, "two ~ x"),
        lambda: cx.fit_spline(KEY, FRAME, "wave ~ x"),
    ],
)
def test_an_accelerators_batched_searches_compile_once(fit, caplog, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    fit()
    with jax.log_compiles():
        fit()
    assert [r.message[:80] for r in caplog.records if r.message.startswith("Compiling")] == []


def test_an_accelerators_selection_by_whole_trees_is_the_same(monkeypatch):
    families = ["independence", "gaussian", "clayton"]
    u = np.column_stack([U, 1 - U[:, 0] * U[:, 1], CHANCE.uniform(size=400)])
    expected = cx.select_vine(u, families)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    found = cx.select_vine(u, families)
    assert found.summary().family.tolist() == expected.summary().family.tolist()
    assert_allclose(found.model.params, expected.model.params, rtol=1e-6)
