import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import copulax as cx
from copulax import polya
from copulax.polya.samplers import chords, methods, run
from copulax.polya.samplers.metropolis import Chains
from copulax.polya.samplers.snapshot import Snapshot
from copulax.polya.samplers.target import Target
from copulax.polya.samplers.weights import pareto_k
from copulax.studies.targets import TARGETS

KEY = jax.random.key(0)
BOX = [-10, -10], [10, 10]
CENTRES = np.array([[-3.0, -3.0], [4.0, 5.0]])
FIVE = TARGETS["5-normal"]


def normals(sds, log_weights, centres=CENTRES):
    """Two round normals. All of these share their compiled code."""
    sds, log_weights = np.asarray(sds), np.asarray(log_weights)

    def log_density(x):
        each = jax.scipy.stats.norm.logpdf(x, centres, sds[:, None]).sum(1)
        return jnp.logaddexp(*(log_weights + each))

    return log_density


def on(target, key=KEY, **options):
    return polya.sample(key, target.log_density, target.lower, target.upper, **options)


@pytest.mark.parametrize(
    ("name", "limits"),  # Of the errors in the modes' weights, the quantiles and the log evidence.
    [
        ("dog-bowl", [0.005, 0.002, 0.0004]),
        ("25-normal", [0.019, 0.0044, 0.004]),
        ("5-normal", [0.022, 0.0086, 0.024]),
        ("gamma", [1e-12, 0.026, 0.006]),
    ],
)
def test_the_defaults_errors_on_known_densities(name, limits):
    target, errors = TARGETS[name], jax.jit(TARGETS[name].errors)
    runs = [on(target, key) for key in jax.random.split(KEY, 10)]
    rows = [[*errors(r.points, r.weights), r.log_evidence - target.log_evidence] for r in runs]
    assert np.all(np.abs(rows).mean(0) < limits)


@pytest.mark.parametrize("sd", [1.0, 0.1])
@pytest.mark.parametrize("constant", [-1e4, 1e4])
def test_a_constant_changes_only_the_evidence(sd, constant):
    plain, moved = (polya.sample(KEY, normals([sd, sd], [c, c]), *BOX) for c in (0.0, constant))
    assert plain.adapted == (sd < 1)
    assert_allclose(moved.weights, plain.weights, atol=1e-9)
    assert_allclose(moved.weights @ moved.points, plain.weights @ plain.points, atol=1e-7)
    assert moved.log_evidence - plain.log_evidence == pytest.approx(constant, abs=1e-7)


@given(st.integers(0, 2**32 - 1))
def test_the_evidence_and_the_mean_on_any_box(seed):
    rng = np.random.default_rng(seed)
    scale = 10 ** rng.uniform(-9, 9)
    centre, sd = scale * rng.normal(0, 1e3, 2), scale * 10 ** rng.uniform(-1.5, 0)
    lower, upper = centre - scale * rng.uniform(0, 5, 2), centre + scale * rng.uniform(1, 5, 2)
    log_density = normals([sd, sd], [0, -np.inf], np.stack([centre, centre]))
    result = polya.importance_sample(jax.random.key(seed), log_density, lower, upper)
    ends = (np.stack([lower, upper]) - centre) / sd
    mean = (np.asarray(result.weights) @ (np.asarray(result.points) - centre)) / sd
    assert result.reliable
    assert abs(result.log_evidence - np.log(np.diff(stats.norm.cdf(ends), axis=0)).sum()) < 0.05
    assert_allclose(mean, stats.truncnorm.mean(*ends), atol=0.05)


def test_replicates_give_error_bars():
    log_density = normals([0.1, 0.1], np.log([0.3, 0.7]))
    result = polya.sample(KEY, log_density, *BOX, replicates=20)
    table = result.summary()
    assert abs(result.log_evidence) < 4 * result.log_evidence_error < 0.02
    assert np.all(np.abs(table["mean"] - [0.3, 0.7] @ CENTRES) < 4 * table["mcse"])
    assert table["mcse"].max() < 0.02


@pytest.mark.parametrize(
    ("sds", "cause"), [([0.1, 0.03], "it had missed|its ESS"), ([1e-7, 1e-7], "its ESS")]
)
@pytest.mark.thorough
def test_a_failure_moves_to_the_line_sampler_or_raises(sds, cause):
    log_density = normals(sds, np.log([0.3, 0.7]))
    with pytest.raises(cx.ConvergenceError, match=cause):
        polya.sample(KEY, log_density, *BOX, method="importance")
    result = polya.sample(KEY, log_density, *BOX, draws=40)
    assert result.method == "line" and result.log_evidence is None and result.rhat < 1.05
    second = np.asarray(result.points[:, 0] > 0).astype(int)
    z = (result.points - CENTRES[second]) / np.array(sds)[second, None]
    assert second.mean() == pytest.approx(0.7, abs=4 * np.sqrt(0.21 / result.ess))
    assert stats.kstest(z[::4].ravel(), "norm").pvalue > 0.001


def test_a_mode_that_healthy_weights_lack_is_found():
    log_density = normals([1, 0.05], np.log([0.5, 0.5]))
    keys = jax.random.split(KEY, 10)
    runs = [polya.importance_sample(key, log_density, *BOX) for key in keys]
    fooled = [k for k, r in zip(keys, runs, strict=True) if r.reliable and r.log_evidence < -0.5]
    assert fooled
    for key in fooled:
        with pytest.raises(cx.ConvergenceError, match="mass that it had missed"):
            polya.sample(key, log_density, *BOX, method="importance")


def test_a_start_shows_a_mode_that_no_search_would_find():
    log_density = normals([1, 1e-5], np.log([0.5, 0.5]))
    result = polya.sample(KEY, log_density, *BOX, start=CENTRES, draws=40)
    assert np.mean(np.abs(result.points - CENTRES[1]) < 1e-3) == pytest.approx(0.5, abs=0.06)


def test_chains_that_disagree_are_no_result(monkeypatch):
    monkeypatch.setattr(run, "MAX_RHAT", 0.5)
    monkeypatch.setattr(methods, "_EFFORTS", (1,))
    with pytest.raises(cx.ConvergenceError, match="chains disagree"):
        polya.sample(KEY, normals([1.0, 1.0], [0.0, 0.0]), *BOX, method="line", draws=40)


def test_the_diagnostics_of_chains_see_a_split():
    z = np.random.default_rng(0).normal(size=(64, 100))
    chains = polya.Run(z.ravel(), np.full(6400, 1 / 6400), "line", 0, replicates=64)
    assert chains.reliable and chains.ess == pytest.approx(6400, rel=0.1)
    assert_allclose(chains.to_arviz().posterior["x"], z)
    assert not dataclasses.replace(chains, points=(z + 5 * (z[:, :1] > 1)).ravel()).reliable


@pytest.mark.parametrize("method", ["auto", "line"])
@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "is NaN"), (np.inf, r"\+∞ at"), (-np.inf, "zero at every")]
)
def test_a_density_that_is_none(method, value, message):
    with pytest.raises(cx.InputError, match=message):
        polya.sample(KEY, normals([1.0, 1.0], [value, -np.inf]), *BOX, method=method, draws=40)


def test_a_move_along_a_line_keeps_needles_as_they_are():
    """Accepting every proposal would give the second mode a quarter, and 39 times its spread."""
    rng, centres, sds = np.random.default_rng(0), np.array([-3.1, 4.3]), np.array([1e-3, 1e-3 / 3])
    target = Target.of(normals(sds, np.log([0.3, 0.7]), centres[:, None]), [-10], [10])
    first = (rng.random(1000) < 0.7).astype(int)

    def chain(unit, uniform):
        move = lambda state, u: chords.move_along(u, target, state, np.ones(1))  # noqa: E731
        return jax.lax.scan(move, Chains(unit, target(unit)), uniform)[0].units

    units = (rng.normal(centres[first], sds[first])[:, None] + 10) / 20
    x = 20 * np.ravel(jax.jit(jax.vmap(chain))(units, rng.random((1000, 4, 4)))) - 10
    last = (x > 0).astype(int)
    assert last.mean() == pytest.approx(0.7, abs=0.05) and (last != first).mean() > 0.3
    assert stats.kstest((x - centres[last]) / sds[last], "norm").pvalue > 0.001


def test_under_jit_in_float32_a_failure_has_nan_weights_and_exports():
    def sample(sd):
        log_density = lambda x: -jnp.sum(((x - 1) / sd) ** 2) / 2  # noqa: E731
        return polya.sample(KEY, log_density, np.zeros(2, np.float32), 3)

    sds, jitted = np.array([0.1, 0.02, 1e-7], np.float32), jax.jit(sample)
    runs = [jitted(sd) for sd in sds]
    assert runs[0].points.dtype == runs[0].weights.dtype == np.float32
    exact = np.log(2 * np.pi * sds**2) * [1, 1, np.nan]
    assert_allclose([r.log_evidence for r in runs], exact, atol=0.02)
    assert [np.isnan(r.weights).all() for r in runs] == [False, False, True]
    batched = jax.jit(jax.vmap(lambda sd: jitted(sd).weights))
    exported = jax.export.export(batched, platforms=["cuda", "tpu"])(sds)
    assert exported.out_avals[0].shape == (3, 8192)


def test_data_that_change_are_seen_and_compile_nothing():
    def snapshot(data, scale=1.0, nested=False):
        function = lambda x: scale * jnp.sum(x * data)  # noqa: E731
        return Snapshot.of(jax.jit(function) if nested else function, (), float)

    structure, (a, b) = jax.tree.structure, np.arange(200.0).reshape(2, 100)
    assert structure(snapshot(a)) == structure(snapshot(b))
    assert structure(snapshot(a)) != structure(snapshot(a, 1 + 1e-15))
    call = jax.jit(lambda function: function(1.0))
    assert [call(snapshot(x, nested=True)) for x in (a, b)] == [a.sum(), b.sum()]

    centres = CENTRES.copy()
    log_density = normals([1.0, 1.0], [0.0, 0.0], centres)
    for shift in (0, 1):
        centres -= shift
        result = polya.sample(KEY, log_density, *BOX)
        assert_allclose(result.weights @ result.points, centres.mean(0), atol=0.02)


def shares(counts):
    p = numpyro.sample("p", dist.ImproperUniform(dist.constraints.simplex, (), (3,)))
    numpyro.sample("counts", dist.Multinomial(counts.sum(), p), obs=counts)


def test_a_model_with_a_simplex():
    result = polya.sample(KEY, shares, args=(np.array([30, 5, 1]),))
    exact, table = stats.beta([31, 6, 2], [8, 33, 37]), result.summary()
    assert list(table.index) == ["p[0]", "p[1]", "p[2]"]
    assert result.log_evidence == pytest.approx(-np.log(38 * 37), abs=0.02)
    assert_allclose(table[["lower", "upper"]].T, exact.interval(0.95), atol=0.005)
    posterior = result.to_arviz(KEY, 1000).posterior
    assert_allclose(posterior["p"].mean(["chain", "draw"]), exact.mean(), atol=0.01)
    assert posterior.attrs["pareto_k"] < 0.7


def test_a_model_whose_data_contradict_its_prior():
    def model(y):
        mean = numpyro.sample("mean", dist.Normal().expand([2]))
        numpyro.sample("y", dist.Normal(mean), obs=y)

    y = np.array([30.0, -1.0])
    result = polya.sample(KEY, model, kwargs={"y": y})
    assert result.log_evidence == pytest.approx(stats.norm.logpdf(y, 0, 2**0.5).sum(), abs=0.03)
    assert_allclose(result.weights @ result.by_site(result.points)["mean"], y / 2, atol=0.03)


@pytest.mark.parametrize(("method", "on_modes"), [("ptmc", 1), ("ptmc-marginals", 0.2)])
def test_the_sampler_of_marginals_loses_the_dependence(method, on_modes):
    points = np.asarray(on(FIVE, method=method).points)
    assert np.mean(np.abs(points[:, 0] - points[:, 1]) < 1) == pytest.approx(on_modes, abs=0.03)
    assert_allclose(np.quantile(points, 0.975, 0), 4.1992, atol=0.15)


@pytest.mark.parametrize("method", ["approximate-gibbs", "approximate-lines"])
def test_only_slanted_lines_cross_often_between_the_five_modes(method):
    result = on(FIVE, method=method, draws=1000, burn_in=10, evaluations=200, start=[2, 2])
    nearest = np.round(np.asarray(result.points) / 2)
    assert (np.count_nonzero(np.diff(nearest[:, 0])) > 20) == (method == "approximate-lines")
    assert np.std(result.points - 2 * nearest) == pytest.approx(0.03**0.5, rel=0.15)


@pytest.mark.parametrize("k", [-0.5, 0.3, 1.0])
def test_pareto_k_recovers_a_known_tail(k):
    weights = stats.genpareto.rvs(k, size=(40, 8192), random_state=0)
    shrunk = (272 * k + 5) / 282
    assert np.mean([jax.jit(pareto_k)(w) for w in weights]) == pytest.approx(shrunk, abs=0.05)


@given(st.integers(0, 2**32 - 1))
def test_resampling_rounds_each_expected_count(seed):
    rng = np.random.default_rng(seed)
    weights = rng.exponential(size=20) * (np.arange(20) % 3 == 1)
    result = polya.Run(np.arange(20.0), weights / weights.sum(), "importance", 20)
    counts = np.bincount(np.asarray(result.resample(jax.random.key(seed), 100), int), minlength=20)
    assert np.abs(counts - 100 * result.weights).max() < 1 and not counts[weights == 0].any()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"upper": np.inf}, "must be finite"),
        ({"upper": None}, "takes lower and upper"),
        ({"upper": np.ones(51)}, "at most 50 dimensions"),
        ({"log_density": np.sin}, "traceable by JAX"),
        ({"upper": [1, 1]}, "must return one number"),
        ({"method": "lines"}, "line"),
        ({"evaluation": 4096}, "evaluations"),
        ({"evaluations": 1000}, "a multiple of 64"),
        ({"method": "line", "start": 2}, "must lie in the box"),
        ({"lower": None, "upper": None}, "Give lower and upper"),
        (
            {"lower": None, "upper": None}
            | {"log_density": lambda: numpyro.sample("z", dist.Bernoulli(0.5))},
            "'z' is discrete",
        ),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(cx.InputError, match=message):
        polya.sample(KEY, **{"log_density": lambda x: -x, "lower": 0, "upper": 1} | changes)
