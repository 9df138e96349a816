"""What a sampler returns."""

import dataclasses
import functools
import math
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import logsumexp

from copulax.numerics import chains
from copulax.numerics.arguments import interval_ends
from copulax.numerics.precision import is_traced
from copulax.numerics.pytree import Model
from copulax.polya.box import check_count
from copulax.polya.samplers.target import Box
from copulax.polya.samplers.weights import effective_size, normalised, pareto_k, weighted_quantiles

if TYPE_CHECKING:
    import pandas as pd

MIN_ESS, MAX_PARETO_K, MAX_RHAT = 400, 0.7, 1.05
_SHOWN = ("evaluations", "log_evidence", "ess", "pareto_k", "beta", "rhat", "acceptance")


class Run(Model):
    """Weighted points that follow a density. A diagnostic that does not apply is None.

    Attributes:
        points: With shape (n, k), or (n,) if the box's corners are scalars.
        weights: They sum to 1. Rows of weight 0 repeat another point, and one at which the log
            density was NaN or +∞ has weight NaN.
        method: The sampler that made the run.
        evaluations: How often the density was evaluated.
        log_evidence: The log of the density's integral over the box.
        log_evidence_error: Its standard error, if there are several replicates.
        importance_ess: (Σw)² / Σw² of the importance weights.
        pareto_k: The weight of their tail.
        beta: The power of the density that the last proposal was fitted to.
        adapted: Whether trees were used, and not Sobol points alone.
        acceptance: The share of a Markov chain's proposals that were accepted.
        replicates: The number of replicates or chains, whose points follow one another.
        sites: For a NumPyro model, the names and shapes of the values that fill a point.
    """

    points: Array
    weights: Array
    method: str = eqx.field(static=True)
    evaluations: Any
    log_evidence: Any = None
    log_evidence_error: Any = None
    importance_ess: Any = None
    pareto_k: Any = None
    beta: Any = None
    adapted: Any = None
    acceptance: Any = None
    replicates: int = eqx.field(static=True, default=1)
    sites: tuple[tuple[str, tuple[int, ...]], ...] = eqx.field(static=True, default=())

    @classmethod
    def of(cls, box: Box, units: Array, log_f: Array, weights: Any = None, **facts: Any) -> "Run":
        """The run with these points of the cube. By default they weigh the same."""
        return cls(*_place(box, units, log_f, weights), **facts)

    @property
    def ess(self) -> Any:
        """The effective size of the importance weights, or the least of the chains' coordinates."""
        if self.importance_ess is None:
            return chains.effective_size(self._ranks()).min()
        return self.importance_ess

    @property
    def rhat(self) -> Any:
        """The largest split R-hat of the chains' coordinates, by their ranks."""
        return chains.split_rhat(self._ranks()).max() if self.importance_ess is None else None

    @property
    def reliable(self) -> Any:
        """Whether the diagnostics pass. Chains can be judged only outside `jit`."""
        if self.importance_ess is not None:
            return _importance_is_reliable(self)
        return np.isfinite(self.weights).all() and self.ess >= MIN_ESS and self.rhat <= MAX_RHAT

    def resample(self, key: Array, n: int) -> Array:
        """n points of equal weight, by systematic resampling, in a random order."""
        check_count("n", n, 1, 10**9)
        return _resample(self, key, n)

    def unweighted(self, key: Array, n: int) -> Array:
        """Chains' points as they are, or else n resampled ones."""
        return self.points if self.importance_ess is None else self.resample(key, n)

    def systematic(self, offset: Any, n: int) -> Array:
        """The rows at which the running weight passes (offset + i) / n."""
        totals = jnp.cumsum(self.weights)
        levels = (offset + jnp.arange(n, dtype=totals.dtype)) / n * totals[-1]
        return jnp.minimum(jnp.searchsorted(totals, levels, "right"), jnp.argmax(totals))

    def by_site(self, points: Any) -> dict[str, Any]:
        """Points of this run, as arrays by the name of a model's site, or else under "x"."""
        if not self.sites:
            return {"x": points}
        parts = jnp.split(points, np.cumsum([math.prod(s) for _, s in self.sites])[:-1], -1)
        return {
            name: part.reshape(points.shape[:-1] + shape)
            for (name, shape), part in zip(self.sites, parts, strict=True)
        }

    def summary(self, level: float = 0.95) -> "pd.DataFrame":
        """A row for each coordinate. Replicates or chains add the mean's Monte Carlo error."""
        import pandas as pd

        columns = np.asarray(self.points, float).reshape(len(self.weights), -1).T
        weights, (low, high) = np.asarray(self.weights, float), interval_ends(level)
        mean = columns @ weights
        table = {"mean": mean, "sd": np.sqrt((columns - mean[:, None]) ** 2 @ weights)}
        quantiles = weighted_quantiles(self.points, self.weights, (low, 0.5, high))
        table |= zip(("lower", "median", "upper"), np.reshape(quantiles, (3, -1)), strict=True)
        if self.replicates > 1:
            shares = ((columns - mean[:, None]) * weights).reshape(len(mean), self.replicates, -1)
            table["mcse"] = shares.sum(-1).std(1, ddof=1) * math.sqrt(self.replicates)
        if self.importance_ess is None:
            ranks = self._ranks()
            table |= {"ess": chains.effective_size(ranks), "rhat": chains.split_rhat(ranks)}
        names = [
            name + (str(list(index)) if index else "")
            for name, shape in self.sites or [("x", self.points.shape[1:])]
            for index in np.ndindex(shape)
        ]
        return pd.DataFrame(table, pd.Index(names, name="parameter"))

    def to_arviz(self, key: Array | None = None, draws: int = 4000) -> Any:
        """ArviZ's `DataTree`, with the diagnostics as the posterior's attributes.

        Chains are exported as they are, and weighted points are resampled into one chain. ArviZ's
        ESS and R-hat mean nothing for the latter.
        """
        points = self.unweighted(jax.random.key(0) if key is None else key, draws)
        count = self.replicates if self.importance_ess is None else 1
        data = chains.to_arviz(self.by_site(points.reshape(count, -1, *points.shape[1:])))
        data["posterior"].attrs.update(self.diagnostics(), method=self.method)
        return data

    def diagnostics(self) -> dict[str, float]:
        """The evidence, the cost and the diagnostics that apply, by name."""
        values = {name: getattr(self, name) for name in _SHOWN}
        return {name: np.asarray(v).item() for name, v in values.items() if v is not None}

    def __repr__(self) -> str:
        if not isinstance(self.weights, Array) or is_traced(self) or self.weights.ndim > 1:
            return super().__repr__()
        facts = (f"{name}={round(value, 3)}" for name, value in self.diagnostics().items())
        return f"Run({self.method}, {len(self.weights)} points, {', '.join(facts)})"

    def _ranks(self) -> np.ndarray:
        from scipy.stats import rankdata

        ranks = rankdata(self.points, axis=0)
        return ranks.reshape(self.replicates, len(ranks) // self.replicates, -1)


def pool(runs: Run) -> Run:
    """One run from replicates that are stacked along a first axis, as `vmap` returns them."""
    count = len(runs.weights)
    merged = {"evaluations": jnp.sum, "importance_ess": jnp.sum, "acceptance": jnp.mean}
    merged |= {"pareto_k": jnp.max, "beta": jnp.min, "adapted": jnp.any}
    facts = {n: how(getattr(runs, n)) for n, how in merged.items() if getattr(runs, n) is not None}
    if runs.log_evidence is not None:
        facts["log_evidence"] = logsumexp(runs.log_evidence) - math.log(count)
        ratios = jnp.exp(runs.log_evidence - facts["log_evidence"])
        facts["log_evidence_error"] = ratios.std(ddof=1) / math.sqrt(count)
    weights = runs.weights.ravel() / count
    if runs.beta is not None and runs.log_evidence is not None:
        # Together they are one importance sample, and are judged as one.
        shares = normalised(runs.log_evidence)[:, None]
        weights = jnp.ravel(shares * runs.weights)
        facts |= {"importance_ess": effective_size(weights), "pareto_k": jax.jit(pareto_k)(weights)}
    return dataclasses.replace(
        runs,
        points=runs.points.reshape(-1, *runs.points.shape[2:]),
        weights=weights,
        replicates=count * runs.replicates,
        **facts,
    )


@jax.jit
def _place(box: Box, units: Array, log_f: Array, weights: Any) -> tuple[Array, Array]:
    if weights is None:
        weights = normalised(jnp.where(log_f == -jnp.inf, log_f, 0))
    weights = jnp.where(jnp.isnan(log_f), jnp.nan, weights)
    # A function that is finite wherever the density is positive then has a finite weighted mean.
    units = jnp.where(weights[:, None] == 0, units[jnp.argmax(weights)], units)
    return box.points(units), weights


@jax.jit
def _importance_is_reliable(run: Run) -> Array:
    tempered = False if run.beta is None else run.beta < 1
    passes = (run.ess >= MIN_ESS) & (run.pareto_k <= MAX_PARETO_K)
    return passes & ~jnp.asarray(tempered) & jnp.isfinite(run.weights.sum())


@functools.partial(jax.jit, static_argnums=2)
def _resample(run: Run, key: Array, n: int) -> Array:
    offset_key, order_key = jax.random.split(key)
    rows = run.systematic(jax.random.uniform(offset_key, (), run.weights.dtype), n)
    points = run.points[jax.random.permutation(order_key, rows)]
    return jnp.where(run.weights.sum() > 0, points, jnp.nan)
