"""Pair copulas, vines, multivariate copulas and margins."""

import itertools
import json
from functools import partial

import jax
import numpy as np
import pandas as pd
import pyvinecopulib as pv
from scipy import special

import copulax as cx
from benchmarks import CORES, Case, case

PARAMS = {
    "gaussian": [0.55],
    "student": [0.5, 5.5],
    "clayton": [1.7],
    "gumbel": [1.8],
    "frank": [4.4],
    "joe": [2.1],
    "bb1": [0.6, 1.4],
    "bb6": [1.3, 1.4],
    "bb7": [1.6, 1.1],
    "bb8": [3.3, 0.75],
    "tawn": [0.6, 0.85, 2.7],
}
# What a parameter falls towards in the later trees.
_NEUTRAL = {
    "student": [0, 5.5],
    "bb1": [0, 1],
    "bb7": [1, 0.02],
    "bb8": [1, 0.75],
    "tawn": [0.6, 0.85, 1],
}
_NEUTRAL |= {"gaussian": [0], "clayton": [0], "frank": [0]}
PEER = "pyvinecopulib"


def key():
    return jax.random.key(0)


def bicop(family, params=None):
    params = np.array(PARAMS[family] if params is None else params, float)
    return pv.Bicop(getattr(pv.BicopFamily, family), parameters=params[:, None])


def peer_vine(dimension, families=tuple(PARAMS)):
    """Every family in turn, with dependence that fades tree by tree."""
    names = itertools.cycle(families)

    def faded(family, tree):
        neutral = np.array(_NEUTRAL.get(family, 1))
        return bicop(family, neutral + (PARAMS[family] - neutral) / tree)

    trees = [[faded(next(names), t) for _ in range(dimension - t)] for t in range(1, dimension)]
    structure = pv.RVineStructure.sample(dimension, seeds=[7])
    return pv.Vinecop.from_structure(structure=structure, pair_copulas=trees)


def analysis(u, **keys):
    frame = pd.DataFrame(u).add_prefix("u")
    keys |= {"kind": "copula-analysis", "columns": list(frame)}
    return "".join(f"{name} = {json.dumps(value)}\n" for name, value in keys.items()), frame


def _kernel(method, theirs):
    def kernel(n):
        """All 11 families. The peer's pair functions have no threads."""
        u = np.random.default_rng(7).uniform(size=(n, 2))
        by_column, peers = np.asfortranarray(u), list(map(bicop, PARAMS))
        ours = [getattr(cx.pair(family, params), method) for family, params in PARAMS.items()]
        jitted = list(map(jax.jit, ours))
        return Case(
            lambda: [each(u) for each in ours],
            lambda: [getattr(each, theirs)(by_column) for each in peers],
            lambda: [each(u) for each in jitted],
        )

    kernel.__name__ = f"pair_{method}"
    case("kernel", 100, 30_000, PEER)(kernel)


for _names in {"log_prob": "pdf", "hfunc1": "hfunc1", "hinv1": "hinv1", "cdf": "cdf"}.items():
    _kernel(*_names)


@case("kernel", 100, 30_000, PEER)
def pair_sample(n):
    peers = list(map(bicop, PARAMS))
    ours = [partial(cx.pair(family, params).sample, shape=n) for family, params in PARAMS.items()]
    jitted, seed = list(map(jax.jit, ours)), key()
    return Case(
        lambda: [each(seed) for each in ours],
        lambda: [each.sample(n) for each in peers],
        lambda: [each(seed) for each in jitted],
    )


def _vine_kernel(n, method, theirs):
    u = (peer := peer_vine(10)).sample(n, seeds=[7])
    ours = getattr(cx.Vine.from_vinecopulib(peer.to_json()), method)
    theirs = partial(getattr(peer, theirs), u, num_threads=CORES)
    return Case(partial(ours, u), theirs, partial(jax.jit(ours), u))


@case("kernel", 100, 10_000, PEER)
def vine_log_prob(n):
    return _vine_kernel(n, "log_prob", "pdf")


@case("kernel", 100, 10_000, PEER)
def vine_rosenblatt(n):
    return _vine_kernel(n, "rosenblatt", "rosenblatt")


@case("kernel", 100, 10_000, PEER)
def vine_sample(n):
    peer = peer_vine(10)
    draw = partial(cx.Vine.from_vinecopulib(peer.to_json()).sample, shape=n)
    theirs = partial(peer.sample, n, num_threads=CORES)
    return Case(partial(draw, key()), theirs, partial(jax.jit(draw), key()))


@case("fit", 200, 2000, PEER)
def fit_pair(n):
    u = bicop("bb1").sample(n, seeds=[7])
    pure = jax.jit(lambda u: cx.maximum_likelihood(u, "bb1"))
    theirs = partial(bicop("bb1", [1, 2]).fit, u)
    return Case(partial(cx.fit_pair, u, "bb1"), theirs, partial(pure, u), analysis(u, copula="bb1"))


@case("fit", 200, 2000, PEER)
def select_pair(n):
    u, families = bicop("bb7").sample(n, seeds=[7]), pv.families.parametric
    controls = pv.FitControlsBicop(family_set=families, preselect_families=False, num_threads=CORES)
    return Case(partial(cx.select_pair, u), partial(pv.Bicop.from_data, u, controls=controls))


def _selection(u, families, theirs):
    controls = pv.FitControlsVinecop(family_set=theirs, num_threads=CORES)
    return partial(cx.select_vine, u, families), partial(pv.Vinecop.from_data, u, controls=controls)


@case("fit", 200, 1000, PEER)
def select_vine(n):
    u = peer_vine(8).sample(n, seeds=[7])
    return Case(*_selection(u, None, pv.families.parametric), config=analysis(u))


@case("fit", 200, 1000, PEER)
def select_gaussian_vine(n):
    u = peer_vine(15, ["gaussian"]).sample(n, seeds=[7])
    return Case(*_selection(u, ["gaussian"], [pv.BicopFamily.gaussian]))


@case("fit", 200, 2000, PEER)
def fit_vine(n):
    u = (peer := peer_vine(10, list(PARAMS)[:6])).sample(n, seeds=[7])
    vine = cx.Vine.from_vinecopulib(peer.to_json())
    pure = jax.jit(lambda u: cx.estimate_vine(u, vine, standard_errors=False))
    theirs = partial(peer.fit, u, pv.FitControlsVinecop(num_threads=CORES))
    return Case(partial(cx.fit_vine, u, vine), theirs, partial(pure, u))


@case("test", 100, 1000)
def goodness_of_fit(n):
    """Of a Gumbel pair, with 199 bootstrap samples."""
    u, model = bicop("gumbel").sample(n, seeds=[7]), cx.pair("gumbel", 2.0)
    return Case(partial(cx.goodness_of_fit, key(), model, u, replicates=199))


def _statsmodels(family, params, d):
    from statsmodels.distributions.copula import api

    if family == "clayton":
        return api.ClaytonCopula(params[0], k_dim=d)
    return api.StudentTCopula(np.where(np.eye(d), 1, params[0]), params[1], k_dim=d)


def _multivariate(family, params, d, n):
    """The peer has no fit, so it gets SciPy's optimiser, started near the truth."""
    from scipy import optimize

    np.random.seed(7)
    u, start = _statsmodels(family, params, d).rvs(n), 0.9 * np.array(params)

    def theirs():
        loss = lambda at: -_statsmodels(family, at, d).logpdf(u).sum()  # noqa: E731
        return optimize.minimize(loss, start, bounds=np.outer(start, (0.7, 1.5)), method="L-BFGS-B")

    pure = jax.jit(lambda u: cx.multivariate_mle(u, family, "exchangeable", max_gaps=0))
    return Case(partial(cx.fit_multivariate, u, family, "exchangeable"), theirs, partial(pure, u))


@case("fit", 200, 2000, "statsmodels")
def fit_student(n):
    return _multivariate("student", (0.45, 6.0), 10, n)


@case("fit", 200, 2000, "statsmodels")
def fit_clayton(n):
    return _multivariate("clayton", (2.4,), 4, n)


@case("kernel", 100, 30_000, "statsmodels")
def student_log_prob(n):
    u = np.random.default_rng(7).uniform(size=(n, 10))
    ours = cx.multivariate("student", (np.where(np.eye(10), 1, 0.45), 6.0)).log_prob
    theirs = _statsmodels("student", (0.45, 6.0), 10).logpdf
    return Case(partial(ours, u), partial(theirs, u), partial(jax.jit(ours), u))


@case("kernel", 100, 30_000, "statsmodels")
def student_sample(n):
    ours = partial(cx.multivariate("student", (np.where(np.eye(10), 1, 0.45), 6.0)).sample, shape=n)
    theirs = partial(_statsmodels("student", (0.45, 6.0), 10).rvs, n)
    return Case(partial(ours, key()), theirs, partial(jax.jit(ours), key()))


@case("kernel", 100, 30_000, "SciPy")
def margin_icdf(n):
    from scipy import stats

    q, ours = np.random.default_rng(7).uniform(size=n), cx.margin("student", (2.0, 3.0, 5.5)).icdf
    return Case(partial(ours, q), partial(stats.t(5.5, 2, 3).ppf, q), partial(jax.jit(ours), q))


@case("kernel", 100, 30_000, PEER)
def pseudo_observations(n):
    x = np.random.default_rng(7).normal(size=(n, 10))
    return Case(partial(cx.pseudo_observations, x), partial(pv.to_pseudo_obs, x))


@case("fit", 200, 2000, "SciPy")
def fit_margin(n):
    from scipy import stats

    x = 2 + 3 * np.random.default_rng(7).standard_t(5, n)
    return Case(partial(cx.fit_margin, x, "student"), partial(stats.t.fit, x))


@case("fit", 200, 2000, "SciPy and pyvinecopulib")
def fit_joint(n):
    from scipy import stats

    x = special.stdtrit(5, peer_vine(4, ["gaussian"]).sample(n, seeds=[7]))
    controls = pv.FitControlsVinecop(family_set=[pv.BicopFamily.gaussian], num_threads=CORES)

    def theirs():
        u = np.column_stack([stats.t.cdf(own, *stats.t.fit(own)) for own in x.T])
        return pv.Vinecop.from_data(u, controls=controls)

    config = analysis(x, copula="gaussian", margins="student")
    return Case(partial(cx.fit_joint, x, "gaussian", "student"), theirs, config=config)
