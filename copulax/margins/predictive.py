"""What every regression predicts: a batch of laws of one response, one for each query."""

import abc
import functools
from typing import TYPE_CHECKING, Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.numerics.arguments import check_broadcast, interval_ends, sample_shape
from copulax.numerics.compiling import tuned_jit
from copulax.numerics.precision import as_float, epsilon
from copulax.numerics.pytree import Model

if TYPE_CHECKING:
    import pandas as pd

_NODES = 256


class PredictiveLaw(Model):
    """Arguments broadcast against `batch_shape`, and a NaN gives NaN.

    A subclass keeps the batch's axes first in each of its arrays. Its private methods get
    arguments that are broadcast already, and are compiled here. `_sd` and `_crps` use
    quadrature, unless it has exact forms.
    """

    @property
    @abc.abstractmethod
    def batch_shape(self) -> tuple[int, ...]: ...

    @abc.abstractmethod
    def _mean(self) -> Array: ...

    @abc.abstractmethod
    def _log_prob(self, y: Array) -> Array: ...

    @abc.abstractmethod
    def _cdf(self, y: Array) -> Array: ...

    @abc.abstractmethod
    def _icdf(self, q: Array) -> Array: ...

    @property
    def mean(self) -> Array:
        return _moment("_mean", self)

    @property
    def sd(self) -> Array:
        """The standard deviation."""
        return _moment("_sd", self)

    def log_prob(self, y: Any) -> Array:
        """The log density."""
        return self._at("_log_prob", y, "y")

    def cdf(self, y: Any) -> Array:
        """P(Y ≤ y)."""
        return self._at("_cdf", y, "y")

    def icdf(self, q: Any) -> Array:
        """The quantile function; NaN outside [0, 1]."""
        return self._at("_icdf", q, "q")

    def crps(self, y: Any) -> Array:
        """The continuous ranked probability score, in the units of y. Lower is better."""
        return self._at("_crps", y, "y")

    def interval(self, level: float = 0.9) -> tuple[Array, Array]:
        """The ends of the central interval that has this probability."""
        lower, upper = interval_ends(level)
        return self.icdf(lower), self.icdf(upper)

    def sample(self, key: Array, shape: int | tuple[int, ...] = ()) -> Array:
        """Draws of shape (*shape, *batch_shape)."""
        levels = jax.random.uniform(key, sample_shape(shape) + self.batch_shape, self.dtype)
        return self.icdf(jnp.maximum(levels, epsilon(levels) / 2))

    def summary(self, level: float = 0.9, index: Any = None) -> "pd.DataFrame":
        """A row for each law: mean, sd, median, and the interval from lower to upper."""
        import pandas as pd

        values = (self.mean, self.sd, self.icdf(0.5), *self.interval(level))
        names = ("mean", "sd", "median", "lower", "upper")
        return pd.DataFrame(dict(zip(names, map(np.ravel, values), strict=True)), index)

    @property
    def dtype(self) -> Any:
        return jnp.result_type(*jax.tree.leaves(self))

    def __getitem__(self, rows: Any) -> Self:
        return jax.tree.map(lambda values: values[rows], self)

    def __len__(self) -> int:
        return len(np.empty(self.batch_shape, bool))

    def __iter__(self) -> Any:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(batch_shape={self.batch_shape})"

    def _at(self, method: str, values: Any, name: str) -> Array:
        values = as_float(values, name)
        shape = check_broadcast(f"{name} and the laws", values.shape, self.batch_shape)
        xp = jnp if isinstance(values, Array) else np
        return _evaluate(method, self, xp.broadcast_to(values.astype(self.dtype), shape))

    def _sd(self) -> Array:
        mean = self._mean()
        squares = lambda _, quantile: (quantile - mean) ** 2  # noqa: E731
        return jnp.sqrt(self._integrate(squares, jnp.full_like(mean, 0.5)))

    def _crps(self, y: Array) -> Array:
        pinball = lambda q, quantile: jnp.abs((quantile - y) * ((quantile > y) - q))  # noqa: E731
        return 2 * self._integrate(pinball, self._cdf(y))

    def _integrate(self, integrand: Any, kink: Array) -> Array:
        """∫ integrand(q, icdf(q)) dq on either side of a kink, with nodes crowded at the ends."""
        gap = epsilon(kink)

        def add(total: Array, node: Array) -> tuple[Array, None]:
            below, share, weight = node
            q = jnp.where(below, kink * share, kink + (1 - kink) * share).clip(gap, 1 - gap)
            weight *= jnp.where(below, kink, 1 - kink)
            return total + weight * integrand(q, self._icdf(q)), None

        below, t = np.divmod((np.arange(2 * _NODES) + 0.5) / _NODES, 1)
        rule = np.column_stack([below, t * t * (3 - 2 * t), 6 * t * (1 - t) / _NODES])
        return jax.lax.scan(add, jnp.zeros_like(kink), jnp.asarray(rule, kink.dtype))[0]


@functools.partial(jax.jit, static_argnums=0)
def _moment(method: str, law: PredictiveLaw) -> Array:
    return getattr(law, method)()


@tuned_jit(0)
def _evaluate(method: str, law: PredictiveLaw, values: Array) -> Array:
    defined = (values >= 0) & (values <= 1) if method == "_icdf" else ~jnp.isnan(values)
    return jnp.where(defined, getattr(law, method)(values), jnp.nan)
