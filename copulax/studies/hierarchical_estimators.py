"""The estimators of a hierarchical study, as pure functions of simulated clusters."""

import dataclasses
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.bayes.hierarchical import layered
from copulax.bayes.hierarchical.engines import MAX_DIVERGENT, MIN_POINT_SHARE
from copulax.bayes.hierarchical.quadrature import quadrature
from copulax.bayes.kinds import Kind
from copulax.bayes.likelihood import Estimate, estimate
from copulax.bayes.tables import Tables, params_at
from copulax.copulas.pair import PairCopula
from copulax.errors import InputError
from copulax.numerics.arguments import members


@dataclasses.dataclass(frozen=True)
class Quantities:
    """What is reported: each cluster's tau, its parameters, and on request their transforms."""

    copulas: Sequence[PairCopula]
    kinds: tuple[Kind, ...]
    transformed: bool
    frank: float | None

    @classmethod
    def of(cls, copulas: Sequence[PairCopula], *options: Any) -> "Quantities":
        if not all(copula.params for copula in copulas):
            raise InputError("Every cluster's copula needs a parameter to estimate.")
        return cls(copulas, tuple(map(Kind.of, copulas)), *options)

    @property
    def names(self) -> list[str]:
        own = [f"{p.name}[{j}]" for j, kind in enumerate(self.kinds, 1) for p in kind.parameters]
        taus = [f"tau[{j + 1}]" for j in range(len(self.kinds))]
        return taus + own + [f"g({name})" for name in own] * self.transformed

    @property
    def truth(self) -> np.ndarray:
        params = np.full((len(self.kinds), max(len(c.params) for c in self.copulas)), np.nan)
        for row, copula in zip(params, self.copulas, strict=True):
            row[: len(copula.params)] = copula.params
        tau = np.array([copula.tau for copula in self.copulas])
        return np.asarray(self.vector(jnp.asarray(tau), jnp.asarray(params, tau.dtype)))

    def by_kind(self, function: Callable[..., Any], width: int, *arrays: Array) -> Array:
        """A table (clusters, width) of parameters, from `function` of each kind's clusters."""
        table = jnp.zeros((len(self.kinds), width), arrays[0].dtype)
        for kind, places in members(self.kinds).items():
            found = jnp.asarray(function(kind, *(a[np.array(places)].T for a in arrays)))
            table = table.at[np.array(places), : len(found)].set(found.T)
        return table

    def vector(self, tau: Array, params: Array) -> Array:
        """The quantities, from the clusters' taus and padded parameters."""
        present = np.arange(params.shape[1]) < np.array([[len(k.parameters)] for k in self.kinds])

        def to_line(kind: Kind, own: Array) -> Array:
            return layered.to_line(kind, own[: len(kind.parameters)], self.frank)

        lines = [self.by_kind(to_line, params.shape[1], params)] if self.transformed else []
        return jnp.concatenate([tau, *(table[present] for table in (params, *lines))])


def scorer(
    quantities: Quantities, priors: dict[str, Any], simulate: Any, draws: int, level: float
) -> Callable[[Array, list[Array]], dict[str, Array]]:
    """Maps a key and the clusters' logits to figures of shape (estimators, quantities)."""
    kinds = quantities.kinds
    default = _default(quantities, simulate, draws) if "default" in priors else None

    def of_fits(fits: Estimate) -> tuple[Array, ...]:
        errors = fits.tau_se, jnp.diagonal(fits.covariance, axis1=1, axis2=2) ** 0.5
        value, se = jax.jvp(quantities.vector, (fits.tau, fits.params), errors)
        reach = NormalDist().inv_cdf((1 + level) / 2) * se
        return value, se, value - reach, value + reach, fits.converged.all()

    def of_draws(tau: Array, params: Array, converged: Array) -> tuple[Array, ...]:
        values = jax.vmap(quantities.vector)(tau, params)
        ends = jnp.quantile(values, jnp.array([1 - level, 1 + level], values.dtype) / 2, axis=0)
        return values.mean(axis=0), values.std(axis=0, ddof=1), *ends, converged

    def score(truth: Array, key: Array, logits: list[Array]) -> dict[str, Array]:
        # The compiler drops whichever of these no estimator uses.
        fits = estimate(kinds, logits)
        points = layered.likelihood_points(kinds, logits, fits, quantities.frank)

        def figures(name: str, prior: Any) -> tuple[Array, ...]:
            if name == "mle":
                return of_fits(fits)
            if default and name == "default":
                return of_draws(*default(key, Tables.of(kinds, logits)))
            found = layered.layered(key, points, draws, prior.length, prior.bound)
            sound = points.valid & (found.efficiency > MIN_POINT_SHARE)
            return of_draws(found.tau, found.params, sound.all())

        rows = [figures(*each) for each in priors.items()]
        value, se, lower, upper, converged = map(jnp.stack, zip(*rows, strict=True))
        return {
            "estimate": value,
            "se": se,
            "lower": lower,
            "upper": upper,
            "covered": (lower <= truth) & (truth <= upper),
            "converged": converged[:, None] & jnp.isfinite(value),
        }

    return eqx.Partial(score, quantities.truth)


def _default(quantities: Quantities, simulate: Any, draws: int) -> Callable[..., tuple[Array, ...]]:
    """Maps a key and tables to the default model's draws of tau and parameters, and its verdict."""
    kinds = quantities.kinds
    width = max(len(kind.parameters) for kind in kinds)

    def natively(coordinates: Array, converged: Array) -> tuple[Array, ...]:
        def params(kind: Kind, own: Array) -> Any:
            return params_at(kind, own[0], tuple(own[1:]))

        table = jax.vmap(lambda at: quantities.by_kind(params, width, at))(coordinates)
        return jnp.tanh(coordinates[..., 0]), table, converged

    def by_quadrature(key: Array, tables: Tables) -> tuple[Array, ...]:
        found = quadrature(key, tables, draws)
        return natively(found.z[..., None], found.efficiency > 0.5)

    if width == 1:
        return by_quadrature
    from copulax.bayes.hierarchical.nuts import nuts_chain, plainly_differ

    centred = plainly_differ(Tables.of(kinds, jax.device_get(simulate(jax.random.key(0)))))

    def by_nuts(key: Array, tables: Tables) -> tuple[Array, ...]:
        chain = nuts_chain(key, tables, draws, centred=centred)
        return natively(chain.coordinates, chain.diverging.mean() <= MAX_DIVERGENT)

    return by_nuts
