"""Gaussian and Student copulas with any correlation matrix."""

from collections.abc import Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import solve_triangular

from copulax.copulas.multivariate.elliptical import Elliptical
from copulax.copulas.multivariate.gaps import Gaps, keep, total
from copulax.copulas.pair import within
from copulax.errors import InputError
from copulax.numerics.derivatives import slope, summed_jacobian, value_and_slopes
from copulax.numerics.elementary import log
from copulax.numerics.information import nudges
from copulax.numerics.precision import matmul
from copulax.numerics.sweep import inverses
from copulax.numerics.unit import Unit

_MOST_FOR_ERRORS = 100


class Unstructured(Elliptical):
    """ρ is the matrix R itself. Its free parameters are the entries above the diagonal, by row."""

    structure = "unstructured"

    @property
    def correlation(self) -> Array:
        return self.params[0]

    @property
    def batch_shape(self) -> tuple[int, ...]:
        matrix, *others = self.params
        return np.broadcast_shapes(matrix.shape[:-2], *(value.shape for value in others))

    @property
    def bounds(self) -> np.ndarray:
        return np.repeat(super().bounds, [len(self._pairs[0]), 1][: len(self.params)], axis=1)

    def labels(self, names: Sequence[Any]) -> list[str]:
        rho, *others = super().labels(names)
        return [f"{rho}[{names[i]},{names[j]}]" for i, j in zip(*self._pairs, strict=True)] + others

    @property
    def vector(self) -> Array:
        return jnp.concatenate([self.correlation[self._pairs], *map(jnp.ravel, self.params[1:])])

    def with_vector(self, vector: Array) -> Self:
        size, identity = len(self._pairs[0]), jnp.eye(self.dimension, dtype=vector.dtype)
        upper = jnp.zeros_like(identity).at[self._pairs].set(vector[:size])
        return self.with_params(identity + upper + upper.T, *vector[size:])

    @property
    def valid(self) -> Array:
        # A matrix that is not positive definite gives NaN of itself.
        return has_correlation_form(self.correlation) & within(self.parameters[1:], self.params[1:])

    def start(self, correlation: Array) -> Self:
        return self.with_params(correlation, *super().start(correlation).params[1:])

    def distance(self, x: Array, gaps: Gaps | None) -> tuple[Array, Array]:
        whitener = self._whitener()
        log_det = -2 * log(jnp.diagonal(whitener, axis1=-2, axis2=-1)).sum(axis=-1)
        if gaps is not None:
            x, _, of_gaps = _complete(matmul(whitener.T, whitener), x, gaps)
            log_det += of_gaps
        return total(_times(whitener, x) ** 2), log_det

    def correlate(self, z: Array) -> Array:
        return _times(jnp.linalg.cholesky(self.correlation), z)

    def row_scores(self, u: Unit, gaps: Gaps | None) -> tuple[Array, Array]:
        x, (i, j) = self.coordinates(u), self._pairs
        pull, precisions = self._pulls(x, gaps)
        decay = slope(self.radial)(self.distance(x, gaps)[0], x, gaps)
        by_rho = -2 * decay * pull[i] * pull[j] - precisions[i, j]
        values, by_nu = self.profile_scores(u, gaps)
        return values, jnp.concatenate([by_rho, by_nu])

    def information(self, u: Unit, gaps: Gaps | None, weights: Array, units: Array) -> Array:
        if self.dimension > _MOST_FOR_ERRORS:
            raise InputError(
                f"Standard errors of a matrix need memory of order d⁴, and are limited to d = "
                f"{_MOST_FOR_ERRORS}. The fit's `model` and `estimates` do not need them."
            )
        # In closed form, since differences would take d² / 2 passes over the data.
        x, (i, j) = self.coordinates(u), self._pairs
        pull, precisions = self._pulls(x, gaps)
        decay, (bend,) = value_and_slopes(
            lambda square: slope(self.radial)(square, x, gaps), self.distance(x, gaps)[:1]
        )
        excess = -weights * (2 * decay * pull * pull[:, None] + precisions / 2)
        block = _symmetric_products(
            excess.sum(2, keepdims=True) if gaps is None else excess, precisions
        )
        if self.family == "gaussian":
            return block

        def scores(nu: Array) -> Array:
            return self.with_params(self.correlation, *nu).row_scores(u, gaps)[1] * weights

        nu, products = self.params[1][None], pull[i] * pull[j]
        block -= 4 * matmul(products * bend * weights, products.T)
        edge = -summed_jacobian(scores, nu, nudges(nu, units[-1:], self.bounds[1, -1:]))[1]
        return jnp.block([[block, edge[:-1]], [edge.T]])

    def profile_scores(self, u: Unit, gaps: Gaps | None) -> tuple[Array, Array]:
        """`row_scores` in ν alone."""
        values, slopes = value_and_slopes(
            lambda *nu: self.with_params(self.correlation, *nu).log_density(u, gaps),
            self.params[1:],
        )
        return values, jnp.array(slopes, values.dtype).reshape(len(slopes), len(values))

    @property
    def _pairs(self) -> tuple[np.ndarray, ...]:
        return np.triu_indices(self.dimension, 1)

    def _pulls(self, x: Array, gaps: Gaps | None) -> tuple[Array, Array]:
        """R⁻¹ x (d, n) and R⁻¹ (d, d, n or 1) of each point's observed part, and 0 in its gaps."""
        whitener = self._whitener()
        precision = matmul(whitener.T, whitener)
        if gaps is None:
            return matmul(precision, x), precision[..., None]
        x, spread, _ = _complete(precision, x, gaps)
        rows = jnp.pad(precision, ((0, 1), (0, 0)))[gaps.missing]
        lost = jnp.einsum("ani,abn,bnj->ijn", rows, spread, rows, precision="highest")
        return matmul(precision, x), precision[..., None] - lost

    def _whitener(self) -> Array:
        factor = jnp.linalg.cholesky(self.correlation)
        identity = jnp.broadcast_to(jnp.eye(self.dimension, dtype=factor.dtype), factor.shape)
        return solve_triangular(factor, identity, lower=True)


def has_correlation_form(matrix: Any) -> Any:
    """Whether a matrix is symmetric with a unit diagonal, up to rounding in single precision."""
    diagonal = np.eye(matrix.shape[-1], dtype=bool)
    return (abs(matrix - (diagonal + ~diagonal * matrix.mT)) < 1e-5).all(axis=(-2, -1))


def _times(matrix: Array, x: Array) -> Array:
    return jnp.einsum("...ij,j...->i...", matrix, x, precision="highest")


def _symmetric_products(first: Array, second: Array) -> Array:
    """Σ tr(first E second F) over the last axis, for E and F that each mark a pair in R."""
    dimension = len(first)
    upper, (i, j) = np.triu_indices(dimension), np.triu_indices(dimension, 1)
    products = matmul(first[upper], second[upper].T)
    place = np.zeros((dimension, dimension), np.int32)
    place[upper] = place[upper[::-1]] = np.arange(len(products))
    # The barrier stops XLA from building the d⁴ / 4 indices while it compiles.
    at, products = jax.lax.optimization_barrier(place), products + products.T
    return products[at[i][:, i], at[j][:, j]] + products[at[i][:, j], at[j][:, i]]


def _complete(precision: Array, x: Array, gaps: Gaps) -> tuple[Array, Array, Array]:
    """x with its conditional mean in each gap, which makes x' R⁻¹ x that of the observed part.

    Also the conditional covariance (m, m, n) of each point's gaps, and minus its log determinant.
    So the cost of a point is cubic in its gaps, and not in d.
    """
    missing, points = gaps.missing, jnp.arange(x.shape[1])
    padded, x = jnp.pad(precision, (0, 1)), keep(x, gaps)
    unused = jnp.eye(len(missing), dtype=x.dtype)[..., None] * (missing == len(x))
    spread, log_det = inverses(padded[missing[:, None], missing] + unused)
    pull = matmul(padded[:, :-1], x)[missing, points]
    means = -total(spread * pull[:, None])
    return x.at[missing, points].add(means, mode="drop"), spread, log_det
