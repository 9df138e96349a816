"""Pólya tree sampling, density estimation and regression."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import copulax as cx
from benchmarks import Case, case
from benchmarks.copulas import key

LEVELS = np.array([0.05, 0.5, 0.95])


def _friedman(rows):
    chance = np.random.default_rng(7)
    x = chance.uniform(size=(rows + rows // 2, 5))
    y = (
        10 * np.sin(np.pi * x[:, 0] * x[:, 1])
        + 5 * x[:, 2]
        + (1 + x[:, 3]) * chance.normal(size=len(x))
    )
    return x[:rows], y[:rows], x[rows:]


def _regress(x, y, new):
    return cx.polya.regress(key(), x, y).predict(new).icdf(LEVELS[:, None])


@case("fit", 200, 2000, "quantile-forest")
def regress(rows):
    """A fit, and three quantiles for half as many new rows."""
    x, y, new = _friedman(rows)

    def theirs():
        from quantile_forest import RandomForestQuantileRegressor

        forest = RandomForestQuantileRegressor(n_jobs=-1, random_state=0).fit(x, y)
        return forest.predict(new, quantiles=list(LEVELS))

    frame = pd.DataFrame(x).add_prefix("x")
    config = f'kind = "density-analysis"\nresponse = "y"\ncovariates = {list(frame)}\n'
    return Case(partial(_regress, x, y, new), theirs, config=(config, frame.assign(y=y)))


@case("slower peer", 200, 2000, "NGBoost")
def regress_beside_boosting(rows):
    x, y, new = _friedman(rows)

    def theirs():
        from ngboost import NGBRegressor

        law = NGBRegressor(verbose=False, random_state=0).fit(x, y).pred_dist(new)
        return law.dist.ppf(LEVELS[:, None])

    return Case(partial(_regress, x, y, new), theirs)


@case("fit", 200, 5000, "SciPy's kernel estimate")
def fit_density(rows):
    """A fit, and the density at as many points."""
    x = np.random.default_rng(7).gamma(2.5, size=rows)

    def theirs():
        from scipy import stats

        return stats.gaussian_kde(x).pdf(x)

    config = 'kind = "density-estimate"\ncolumns = ["x"]\n', pd.DataFrame({"x": x})
    return Case(lambda: cx.polya.fit_density(key(), x).log_prob(x), theirs, config=config)


class _Cauchy:
    """The posterior of a location and a scale."""

    lower, upper = [-10.0, 0.05], [10.0, 10.0]

    def __init__(self, rows):
        self.x = 1 + 2 * np.random.default_rng(7).standard_cauchy(rows)

    def log_density(self, point):
        return jnp.sum(jax.scipy.stats.cauchy.logpdf(self.x, *point))


@case("fit", 30, 300, "BlackJAX's tempered SMC, with 8,192 particles")
def sample(rows):
    target = _Cauchy(rows)
    ours = partial(
        cx.polya.sample, log_density=target.log_density, lower=target.lower, upper=target.upper
    )

    @jax.jit
    def theirs(key):
        from accuracy_polya_samplers import tempered_smc

        return tempered_smc(target, 8192, key)

    return Case(partial(ours, key()), partial(theirs, key()), partial(jax.jit(ours), key()))
