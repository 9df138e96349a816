"""Gaussian and Student copulas in any dimension, and their one-parameter correlation structures."""

import abc
import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.copulas.family import Parameter
from copulax.copulas.multivariate.copula import MultivariateCopula
from copulax.copulas.multivariate.frailties import log_gammas, uniforms
from copulax.copulas.multivariate.gaps import Gaps, by_count, count, running, total
from copulax.copulas.multivariate.sums import indices
from copulax.numerics import student
from copulax.numerics.elementary import arcsinh, log, log1p, sinh
from copulax.numerics.unit import Score, Unit


class Elliptical(MultivariateCopula):
    """A Gaussian copula with parameters (ρ,), or a Student one with (ρ, ν).

    A subclass says how ρ gives the correlation matrix R.
    """

    structure: ClassVar[str]

    @property
    @abc.abstractmethod
    def correlation(self) -> Array:
        """The matrix R."""

    @abc.abstractmethod
    def distance(self, x: Array, gaps: Gaps | None) -> tuple[Array, Array]:
        """x' R⁻¹ x and log det R, over the observed variables of each point (d, ...)."""

    @abc.abstractmethod
    def correlate(self, z: Array) -> Array:
        """Independent standard normal draws (d, ...), given correlation R."""

    def coordinates(self, u: Unit) -> Array:
        """Normal scores, or Student scores over √ν."""
        if self.family == "gaussian":
            return u.score
        return sinh(student.angle_quantile(u, self.params[1]))

    def radial(self, square: Array, x: Array, gaps: Gaps | None) -> Array:
        """The log density but for its determinant, where x' R⁻¹ x is `square`."""
        if self.family == "gaussian":
            return (total(x * x, gaps) - square) / 2
        nu = self.params[1]
        # The density is a product of Student conditionals, with ν, ν + 1, ... degrees of freedom.
        normalisers = student.normaliser(nu + indices(self.dimension, nu))
        constant = by_count(running(log(normalisers[0] / normalisers)), gaps)
        margins = (nu + 1) / 2 * total(log1p(x * x), gaps)
        return constant + margins - (nu + count(x, gaps)) / 2 * log1p(square)

    def log_density(self, u: Unit, gaps: Gaps | None = None) -> Array:
        return self.log_density_at(self.coordinates(u), gaps)

    def log_density_at(self, x: Array, gaps: Gaps | None) -> Array:
        """`log_density` from the points' `coordinates`."""
        square, log_det = self.distance(x, gaps)
        return self.radial(square, x, gaps) - log_det / 2

    def draw(self, key: Array, shape: tuple[int, ...]) -> Unit:
        normal_key, scale_key = jax.random.split(key)
        x = self.correlate(uniforms(normal_key, shape, self.params[0]).score)
        if self.family == "gaussian":
            return Score(x)
        nu = self.params[1]
        log_gamma = log_gammas(scale_key, jnp.broadcast_to(nu / 2, shape[1:]))
        return student.angle_cdf(arcsinh(x * jnp.exp(-log_gamma / 2) / 2**0.5), nu)

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, structure={self.structure!r})"


class Exchangeable(Elliptical):
    """Every pair has correlation ρ."""

    structure = "exchangeable"

    @property
    def correlation(self) -> Array:
        return jnp.where(np.eye(self.dimension, dtype=bool), 1, self.params[0][..., None, None])

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        rho, *others = super().parameters
        least, most = -1 / (self.dimension - 1), rho.bounds[1]
        return dataclasses.replace(
            rho, domain=f"({least}, 1)", bounds=(least * most, most)
        ), *others

    def distance(self, x: Array, gaps: Gaps | None) -> tuple[Array, Array]:
        rho, size = self.params[0], count(x, gaps)
        mean, others = total(x, gaps) / size, (size - 1) * rho
        square = total((x - mean) ** 2, gaps) / (1 - rho) + size * mean**2 / (1 + others)
        return square, (size - 1) * log1p(-rho) + log1p(others)

    def correlate(self, z: Array) -> Array:
        rho, mean = self.params[0], total(z) / len(z)
        return jnp.sqrt(1 - rho) * (z - mean) + jnp.sqrt(1 + (len(z) - 1) * rho) * mean


class Autoregressive(Elliptical):
    """Variables i and j have correlation ρ^|i - j|."""

    structure = "ar1"

    @property
    def correlation(self) -> Array:
        places = np.arange(self.dimension)
        return self.params[0][..., None, None] ** np.abs(places - places[:, None])

    def typical(self, correlation: Array) -> Array:
        return jnp.diagonal(correlation, 1).mean()

    def distance(self, x: Array, gaps: Gaps | None) -> tuple[Array, Array]:
        rho = self.params[0]
        if gaps is None:
            variance = (1 - rho) * (1 + rho)
            square = x[0] ** 2 + total((x[1:] - rho * x[:-1]) ** 2) / variance
            return square, (len(x) - 1) * log(variance)

        def advance(last: tuple[Array, Array], now: tuple[Array, Array]) -> tuple[tuple, tuple]:
            """Carry the last observed value, and its correlation with the present one."""
            (value, link), (present, seen) = last, now
            return (jnp.where(seen, present, value), rho * jnp.where(seen, 1, link)), last

        nothing = jnp.zeros_like(x[0])
        previous, links = jax.lax.scan(advance, (nothing, nothing), (x, gaps.observed))[1]
        variance = (1 - links) * (1 + links)
        return total((x - links * previous) ** 2 / variance, gaps), total(log(variance), gaps)

    def correlate(self, z: Array) -> Array:
        rho = self.params[0]

        def advance(value: Array, shock: Array) -> tuple[Array, Array]:
            return rho * value + jnp.sqrt((1 - rho) * (1 + rho)) * shock, value

        return jax.lax.scan(advance, z[-1], z)[1]
