"""A joint distribution, by Sklar's theorem."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from copulax.copulas.base import Copula, Distribution
from copulax.errors import InputError
from copulax.joint import dependence
from copulax.joint.columns import Columns
from copulax.margins.univariate import Margin
from copulax.numerics.arguments import check_broadcast, sample_shape
from copulax.numerics.precision import as_float, is_traced


class Joint(Distribution):
    """The law of a vector with a given copula and margins.

    Methods take points of shape (..., d), or a data frame that has the margins' names among its
    columns. The parameters of the copula and of the margins broadcast against the points. A NaN
    in a point gives NaN.

    Args:
        copula: A pair copula, a multivariate copula or a vine.
        margins: A list in the copula's order, a dictionary that also names the variables, or one
            margin for all.
    """

    copula: Copula
    columns: Columns
    names: tuple[Any, ...] = eqx.field(static=True)

    def __init__(
        self, copula: Copula, margins: Margin | Sequence[Margin] | Mapping[Any, Margin]
    ) -> None:
        if not isinstance(copula, Copula):
            raise InputError(
                f"Expected a copula, such as a fit's `.model`, not a {type(copula).__name__}."
            )
        if isinstance(margins, Margin):
            margins = [margins] * copula.dimension
        named = margins if isinstance(margins, Mapping) else dict(enumerate(margins))
        for name, margin in named.items():
            if not isinstance(margin, Margin):
                raise InputError(f"Margin {name!r} must come from `margin`, but is {margin!r}.")
        if len(named) != copula.dimension:
            raise InputError(
                f"The copula has {copula.dimension} variables, but there are {len(named)} margins."
            )
        shapes = {part.batch_shape for part in (copula, *named.values())}
        check_broadcast("The parameters", *shapes)
        self.copula, self.names = copula, tuple(named)
        self.columns = Columns.of(list(named.values()))

    def log_prob(self, x: Any) -> Array:
        """The log density. An empirical margin has none of its own, and adds 0."""
        return _log_prob(self, self._points(x))

    def cdf(self, x: Any) -> Array:
        """P(X ≤ x), if the copula has a CDF."""
        cdf = getattr(self.copula, "cdf", None)
        if cdf is None:
            raise InputError("A multivariate Gaussian or Student copula has no closed-form CDF.")
        return cdf(self.to_uniform(x))

    def to_uniform(self, x: Any) -> Array:
        """Each value's marginal CDF: the points on the copula's scale."""
        return _by_margin(Margin.cdf, self, self._points(x))

    def from_uniform(self, u: Any) -> Array:
        """Each value's marginal quantile."""
        return _by_margin(Margin.icdf, self, self._points(u))

    def sample(self, key: Array, shape: int | tuple[int, ...] = ()) -> Array:
        """Draws of shape (*shape, *batch_shape, d)."""
        copula = self.copula
        if copula.batch_shape not in ((), self.batch_shape):
            copula = copula.expand(self.batch_shape)
        own = self.batch_shape[: len(self.batch_shape) - len(copula.batch_shape)]
        return self.from_uniform(copula.sample(key, sample_shape(shape) + own))

    @property
    def margins(self) -> dict[Any, Margin]:
        """Each variable's margin, by its name or else its number."""
        return dict(zip(self.names, self.columns.margins, strict=True))

    @property
    def dimension(self) -> int:
        return len(self.names)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return jnp.broadcast_shapes(self.copula.batch_shape, self.columns.batch_shape)

    @property
    def has_rsample(self) -> bool:
        return self.copula.has_rsample and all(group.params for group in self.columns.groups)

    @property
    def support(self) -> Any:
        from copulax.joint.support import Box

        return Box.of(self.columns.margins)

    def __repr__(self) -> str:
        if is_traced(self):
            return f"Joint(dimension={self.dimension})"
        width = max(len(str(name)) for name in self.names)
        rows = [f"  {name!s:{width}}  {margin}" for name, margin in self.margins.items()]
        return "\n".join(["Joint distribution with margins", *rows, f"and copula {self.copula}"])

    def _points(self, x: Any) -> Any:
        if hasattr(x, "iloc") and self.names != tuple(range(self.dimension)):
            for name in self.names:
                if name not in x.axes[-1]:
                    raise InputError(f"The data frame has no column {name!r}.")
            x = x[list(self.names)]
        x = as_float(x, "x")
        if x.shape[-1:] != (self.dimension,):
            raise InputError(f"x must have shape (..., {self.dimension}), but has shape {x.shape}.")
        check_broadcast("The points and the parameters", x.shape[:-1], self.batch_shape)
        return x


def _arranged(model: Joint, x: Array) -> tuple[Joint, Array]:
    """The model in the precision of the points, and these as (d, ...) with all batch axes."""
    shape = jnp.broadcast_shapes(x.shape[:-1], model.batch_shape)
    model = jax.tree.map(lambda v: v.astype(x.dtype) if eqx.is_inexact_array(v) else v, model)
    return model, jnp.moveaxis(jnp.broadcast_to(x, (*shape, model.dimension)), -1, 0)


@jax.jit
def _log_prob(model: Joint, x: Array) -> Array:
    model, x = _arranged(model, x)
    log_probs, logits = model.columns.evaluate(x)
    marginal = log_probs.sum(axis=0)
    total = jnp.where(
        marginal == -jnp.inf, marginal, marginal + dependence.log_density(model.copula, logits)
    )
    return jnp.where(jnp.isnan(x).any(axis=0), jnp.nan, total)


@functools.partial(jax.jit, static_argnums=0)
def _by_margin(method: Any, model: Joint, x: Array) -> Array:
    model, x = _arranged(model, x)
    return jnp.moveaxis(model.columns.map(method, x), 0, -1)
