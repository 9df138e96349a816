"""The conditional laws of Table 6.2 of the thesis, and how far an estimate lies from them."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.stats import norm

from copulax.margins.predictive import PredictiveLaw
from copulax.polya.regression.windows import domain

MEASURES = ("kl", "mise", "grid_kl", "grid_mise", "outside")
_GRID = 100


@dataclass(frozen=True)
class Truth:
    """Case 1 to 6, which may be traced, of Setting "6.1" to "6.4". x has shape (m, p)."""

    setting: str
    case: Any

    @property
    def covariates(self) -> int:
        return 2 if self.setting == "6.4" else 1

    def simulate(self, key: Array, rows: int) -> tuple[Array, Array]:
        keys, shape = jax.random.split(key, 3), (rows, self.covariates)
        if self.setting == "6.2":  # The middle one of three uniform points is Beta(2, 2).
            x = jnp.median(jax.random.uniform(keys[0], (*shape, 3)), axis=-1)
        else:
            x = jax.random.uniform(keys[0], shape)
        offset = self._offset * jax.random.rademacher(keys[1], (rows,))
        return x, self._mean(x) + offset + self._sd(x) * jax.random.normal(keys[2], (rows,))

    def log_prob(self, x: Array, y: Array) -> Array:
        modes = (
            norm.logpdf(y - self._mean(x), sign * self._offset, self._sd(x)) for sign in (-1, 1)
        )
        return jnp.logaddexp(*modes) - np.log(2).item()

    def grid(self) -> tuple[np.ndarray, np.ndarray]:
        """A hundred even points, and the share of the covariates' law that each stands for."""
        axis = _midpoints(round(_GRID ** (1 / self.covariates)))
        x = np.stack(np.meshgrid(*[axis] * self.covariates), axis=-1).reshape(_GRID, -1)
        density = axis * (1 - axis) if self.setting == "6.2" else np.ones(_GRID)
        return x, density / density.sum()

    def distances(self, law: PredictiveLaw, x: Array, y: Array, responses: Array) -> Array:
        """The `MEASURES` of laws at the test points x, then at the grid, fitted to `responses`."""
        drawn, (grid, shares) = law[: len(x)], self.grid()
        ratios = self.log_prob(x, y) - drawn.log_prob(y)
        inside = ratios != jnp.inf
        mise = self._integrals(drawn, x, *domain(responses, 0.5))[1].mean()
        on_grid = self._integrals(law[len(x) :], jnp.asarray(grid), *domain(responses, 0))
        kl = ratios.mean(where=inside)
        return jnp.stack(
            [kl, mise, *(jnp.sum(shares * v) for v in on_grid), (~inside).mean(dtype=y.dtype)]
        )

    def _integrals(self, law: PredictiveLaw, x: Array, lower: Array, length: Array) -> list[Array]:
        """The K-L divergence and the squared error at each x, over an interval of y."""
        y = lower + length * _midpoints(_GRID)[:, None]
        true, fitted = self.log_prob(x, y), law.log_prob(y)
        integrands = jnp.exp(true) * (true - fitted), (jnp.exp(true) - jnp.exp(fitted)) ** 2
        return [length * values.mean(axis=0) for values in integrands]

    @property
    def _offset(self) -> float:
        return 2.5 if self.setting == "6.3" else 0.0

    def _mean(self, x: Array) -> Array:
        slope = 2 ** ((self.case + 1) // 2)
        centre = jnp.where(self.case < 5, slope / 2, jnp.where(x <= 0.5, 2, 6))
        return jnp.sum((slope * x - centre) ** 2, axis=-1) + 2

    def _sd(self, x: Array) -> Array:
        precision = x.sum(axis=-1) + (0.5 if self.covariates == 1 else 0.3)
        return jnp.where(self.case % 2 == 0, precision**-0.5, 1)


def _midpoints(cells: int) -> np.ndarray:
    return (np.arange(cells) + 0.5) / cells
