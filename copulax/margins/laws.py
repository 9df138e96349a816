"""Laws of a standardised error. Each takes degrees of freedom `df`, which only some use."""

import abc
from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from copulax.numerics import student
from copulax.numerics.elementary import arcsinh, log, log1p, sinh, softplus
from copulax.numerics.normal import LOG_ROOT_TWO_PI
from copulax.numerics.unit import Logit, LogProbability, Score, Tail, Unit

# Predictions report a standard deviation, so the variance must exist.
DF_BOUNDS = (2.1, 200.0)


class ErrorLaw(abc.ABC):
    """A law with location 0 and scale 1."""

    has_df: ClassVar[bool]

    @abc.abstractmethod
    def log_prob(self, z: Array, df: Array) -> Array: ...

    @abc.abstractmethod
    def cdf(self, z: Array, df: Array) -> Unit: ...

    @abc.abstractmethod
    def quantile(self, u: Unit, df: Array) -> Array: ...


class Normal(ErrorLaw):
    has_df = False

    def log_prob(self, z: Array, df: Array) -> Array:
        return -0.5 * z * z - LOG_ROOT_TWO_PI

    def cdf(self, z: Array, df: Array) -> Unit:
        return Score(z)

    def quantile(self, u: Unit, df: Array) -> Array:
        return u.score


class Student(ErrorLaw):
    has_df = True

    def log_prob(self, z: Array, df: Array) -> Array:
        return student.log_height(df) - (df + 1) / 2 * log1p(z * z / df)

    def cdf(self, z: Array, df: Array) -> Tail:
        return student.angle_cdf(arcsinh(z / jnp.sqrt(df)), df)

    def quantile(self, u: Unit, df: Array) -> Array:
        return jnp.sqrt(df) * sinh(student.angle_quantile(u, df))


class Logistic(ErrorLaw):
    has_df = False

    def log_prob(self, z: Array, df: Array) -> Array:
        return -softplus(z) - softplus(-z)

    def cdf(self, z: Array, df: Array) -> Unit:
        return Logit(z)

    def quantile(self, u: Unit, df: Array) -> Array:
        return u.logit


class Extreme(ErrorLaw):
    """Gumbel's law of a maximum, or with `sign` -1 of a minimum."""

    has_df = False

    def __init__(self, sign: int) -> None:
        self.sign = sign

    def log_prob(self, z: Array, df: Array) -> Array:
        return -self.sign * z - jnp.exp(-self.sign * z)

    def cdf(self, z: Array, df: Array) -> Unit:
        return LogProbability(-jnp.exp(-self.sign * z)).reflect(self.sign < 0)

    def quantile(self, u: Unit, df: Array) -> Array:
        return -self.sign * log(-u.reflect(self.sign < 0).log_p)


LAWS: dict[str, ErrorLaw] = {"normal": Normal(), "student": Student()}
