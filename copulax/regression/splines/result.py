"""A fitted spline."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from copulax.errors import InputError
from copulax.frames.columns import as_frame
from copulax.margins.laws import Normal
from copulax.numerics.precision import matmul
from copulax.regression.predictive import MixtureLaw
from copulax.regression.responses import Experts
from copulax.regression.result import MAX_PREDICTED, PREDICTION_DRAWS, RegressionFit, spaced
from copulax.regression.splines.problem import SplineProblem

_STUDENT = Experts("student")


class SplineFit(RegressionFit):
    """Given the knots, all is exact. Without a sampler, intervals take the knots as known."""

    title = "Spline"

    @property
    def failure(self) -> str | None:
        if not np.isfinite(self.found.log_density):
            return "The likelihood is not finite at any start. Use float64, or fewer knots."
        return self.chain_failure and f'{self.chain_failure} Try fewer knots, or method="map".'

    @functools.cached_property
    def chains(self) -> tuple[list[str], np.ndarray]:  # pyright: ignore[reportIncompatibleMethodOverride]
        layout, (beta, sigma, log_shrinkage) = self.layout, self._coefficients
        linear, curves = np.split(layout.unit * beta, [len(layout.terms.kept)], axis=1)
        linear = linear @ layout.terms.transform.T + layout.centre * np.eye(1, linear.shape[1])
        used = [k for k, knots in enumerate((layout.surface, layout.additive)) if knots.size]
        names = [*layout.terms.names, *layout.knot_names, "sigma"]
        names += [f"{('surface', 'additive')[k]}.log_shrinkage" for k in used]
        values = np.column_stack([linear, curves, layout.unit * sigma, log_shrinkage[:, used]])
        return names, values.reshape(self.recipe.chains, -1, len(names))

    @property
    def knots(self) -> pd.DataFrame:
        """Their places at the mode. An additive knot has a place in its own covariate alone."""
        surface, additive = self.layout.natural_knots(*self._problem.unpack(self.found.mode)[:2])
        alone = np.where(np.eye(len(additive))[:, None], np.asarray(additive)[..., None], np.nan)
        places = np.vstack([surface, np.concatenate(alone)])
        return pd.DataFrame(
            places, pd.Index(self.layout.knot_names), pd.Index(self.layout.curved_names)
        )

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each coefficient, σ and each shrinkage. Selection adds `inclusion`."""
        table, optional = super().summary(level), self.layout.optional
        inclusion = pd.Series(self.found.included.mean(axis=(0, 1)), table.index[: len(optional)])
        return table.assign(inclusion=inclusion) if optional.any() else table

    def predict(self, frame: Any, draws: int = PREDICTION_DRAWS, noise: bool = True) -> MixtureLaw:
        """The response's law at each row, or without `noise` that of the curve itself."""
        frame, hyper = as_frame(frame), self._hyper(draws)
        if len(frame) * len(hyper[0]) > MAX_PREDICTED:
            raise InputError(f"Rows times draws may be {MAX_PREDICTED}. Predict fewer at a time.")
        queries, layout = self.layout.problem(frame, responses=False), self.layout
        loc, variance, df = jax.device_get(_predict(self._problem, queries, hyper, noise))
        eta = {
            "loc": layout.centre + layout.unit * loc,
            "scale": np.log(layout.unit**2 * variance) / 2,
            "df": np.broadcast_to(np.log(df)[:, None], loc.shape),
        }
        turned = {name: v.T[: len(frame), :, None].astype(layout.dtype) for name, v in eta.items()}
        return MixtureLaw(_STUDENT, jax.device_put(turned))

    def log_densities(self, frame: Any) -> np.ndarray:
        """The log density (draws, n) of each row alone, with the coefficients integrated out."""
        y = self.layout.outcome.values(frame := as_frame(frame)).astype(self.layout.dtype)
        return np.asarray(_by_draw(self.predict(frame), y))

    def joint_log_densities(self, frame: Any) -> np.ndarray:
        """Exact given the knots: the marginal likelihood with these rows over that without."""
        frame, hyper = as_frame(frame), self._hyper(PREDICTION_DRAWS)
        both = _joined(self._problem, self.layout.problem(frame))
        gain = _log_marginals(both, hyper) - _log_marginals(self._problem, hyper)
        return np.asarray(gain) - len(frame) * np.log(self.layout.unit)

    @functools.cached_property
    def _problem(self) -> SplineProblem:
        return jax.device_put(self.layout.problem(self.frame))

    def _hyper(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        return spaced(self.found.draws, count), spaced(self.found.included, count)

    @functools.cached_property
    def _coefficients(self) -> tuple[np.ndarray, ...]:
        """Draws of the standardised coefficients and σ given each θ, and of the log shrinkages."""
        hyper, count = (
            self._hyper(self.recipe.draws),
            self.recipe.draws // self.recipe.chains * self.recipe.chains,
        )
        found = jax.device_get(_draw(self._problem, hyper, count // len(hyper[0])))
        return tuple(map(np.concatenate, found))

    def _log_likelihoods(self) -> np.ndarray:
        hyper, (beta, sigma, _) = self._hyper(self.recipe.draws), self._coefficients
        curves = _curves(self._problem, hyper, beta.reshape(len(hyper[0]), -1, beta.shape[1]))
        errors = (np.concatenate(curves) - self._problem.y)[:, : len(self.frame)] / sigma[:, None]
        return (
            np.asarray(Normal().log_prob(errors, errors))
            - np.log(self.layout.unit * sigma)[:, None]
        )


@jax.jit
def _predict(problem: SplineProblem, queries: SplineProblem, hyper: Any, noise: Any) -> Any:
    def at(draw: tuple[Array, Array]) -> tuple[Array, ...]:
        found = problem.conjugate(*draw)
        loc, spread = found.predict(queries.design(*draw))
        return loc, found.variance * (noise + spread), found.df

    return jax.lax.map(at, hyper)


@jax.jit
def _by_draw(law: MixtureLaw, y: Array) -> Array:
    return _STUDENT.log_prob({name: eta.T for name, eta in law.eta.items()}, y)


@jax.jit
def _joined(first: SplineProblem, second: SplineProblem) -> SplineProblem:
    names = ("linear", "x", "y", "weights")
    both = {n: jnp.concatenate([getattr(first, n), getattr(second, n)], axis=-1) for n in names}
    return dataclasses.replace(first, **both)


@jax.jit
def _log_marginals(problem: SplineProblem, hyper: Any) -> Array:
    return jax.lax.map(lambda draw: problem.conjugate(*draw).log_marginal, hyper)


@jax.jit(static_argnums=2)
def _draw(problem: SplineProblem, hyper: Any, each: int) -> Any:
    def at(draw: tuple[Array, ...]) -> tuple[Array, ...]:
        keys, theta, included = draw
        beta, sigma = jax.lax.map(problem.conjugate(theta, included).draw, keys)
        return beta * included, sigma, jnp.tile(problem.unpack(theta)[2], (each, 1))

    # These draws only describe a known law, so a fixed key keeps a fit's summary repeatable.
    return jax.lax.map(at, (jax.random.split(jax.random.key(0), (len(hyper[0]), each)), *hyper))


@jax.jit
def _curves(problem: SplineProblem, hyper: Any, beta: Array) -> Array:
    return jax.lax.map(lambda draw: matmul(draw[1], problem.design(*draw[0])), (hyper, beta))
