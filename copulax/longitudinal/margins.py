"""The marginal regressions: at each time, y = link⁻¹(x'β) + σ z with z from an error law."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.errors import InputError, check_choice
from copulax.longitudinal.panel import Panel
from copulax.margins.laws import DF_BOUNDS, LAWS
from copulax.margins.links import LINKS
from copulax.numerics.derivatives import value_and_slopes
from copulax.numerics.precision import as_float
from copulax.numerics.pytree import Model
from copulax.numerics.unit import Logit


def _by_kind(kinds: tuple[str, ...], function: Callable[..., Any], *arrays: Array) -> Any:
    """`function(kind, *arrays)` on each kind's times, which index the arrays' first axis."""
    groups = {kind: np.flatnonzero(np.array(kinds) == kind) for kind in dict.fromkeys(kinds)}
    if len(groups) == 1:
        return function(kinds[0], *arrays)
    parts = [function(kind, *(array[times] for array in arrays)) for kind, times in groups.items()]
    restore = np.argsort(np.concatenate(list(groups.values())))
    return jax.tree.map(lambda *pieces: jnp.concatenate(pieces)[restore], *parts)


class Margins(Model):
    """A regression for each time, made by `Margins.of`.

    Attributes:
        table: A row for each time: the padded coefficients, the scale, the degrees of freedom.
        widths: The number of coefficients at each time.
        links: The name of each time's link.
        errors: The name of each time's error law.
    """

    table: Array
    widths: tuple[int, ...] = eqx.field(static=True)
    links: tuple[str, ...] = eqx.field(static=True)
    errors: tuple[str, ...] = eqx.field(static=True)

    @classmethod
    def of(
        cls,
        coefficients: Any,
        scale: Any = 1.0,
        df: Any = 8.0,
        *,
        link: str | Sequence[str] = "identity",
        errors: str | Sequence[str] = "normal",
        widths: Sequence[int] | None = None,
    ) -> "Margins":
        """Margins from coefficients (times, columns); the rest is shared or given by time."""
        coefficients = as_float(coefficients, "coefficients")
        times, columns = coefficients.shape

        def by_time(
            what: str, names: str | Sequence[str], known: dict[str, Any]
        ) -> tuple[str, ...]:
            names = (names,) * times if isinstance(names, str) else names
            if len(names) != times:
                raise InputError(
                    f"There are {times} times, but {len(names)} entries for the {what}."
                )
            for name in names:
                check_choice(what, name, known)
            return tuple(names)

        rest = [jnp.broadcast_to(jnp.asarray(v, coefficients.dtype), (times,)) for v in (scale, df)]
        return cls(
            jnp.column_stack([coefficients, *rest]),
            (columns,) * times if widths is None else tuple(widths),
            by_time("link", link, LINKS),
            by_time("error law", errors, LAWS),
        )

    @property
    def coefficients(self) -> Array:
        return self.table[:, :-2]

    @property
    def scale(self) -> Array:
        return self.table[:, -2]

    @property
    def df(self) -> Array:
        return self.table[:, -1]

    @property
    def used(self) -> np.ndarray:
        """Which entries of `table` are parameters."""
        columns = np.arange(self.table.shape[1] - 2) < np.array(self.widths)[:, None]
        has_df = [LAWS[name].has_df for name in self.errors]
        return np.column_stack([columns, np.ones(len(columns), bool), has_df])

    @property
    def params(self) -> Array:
        """One vector: for each time in turn, its coefficients, scale and any degrees of freedom."""
        return self.table[self.used]

    @property
    def bounds(self) -> Array:
        """The lower and upper fitting bounds of `params`."""
        lower = jnp.full_like(self.table, -jnp.inf).at[:, -2].set(1e-6 * self.scale)
        upper = jnp.full_like(self.table, jnp.inf)
        return jnp.stack(
            [
                t.at[:, -1].set(df)[self.used]
                for t, df in zip((lower, upper), DF_BOUNDS, strict=True)
            ]
        )

    def with_params(self, params: Array) -> "Margins":
        return dataclasses.replace(self, table=self.table.at[self.used].set(params))

    def predictor(self, x: Array) -> Array:
        """The linear predictors (times, rows) of designs (rows, times, columns)."""
        return jnp.sum(x * self.coefficients, axis=-1).T

    def mean(self, predictor: Array) -> Array:
        return _by_kind(self.links, lambda link, rows: LINKS[link].inverse(rows), predictor)

    def working_response(self, y: Array) -> Array:
        """Responses (times, rows) roughly on the scale of the linear predictor."""
        return _by_kind(self.links, lambda link, rows: LINKS[link].working(rows), y)

    def transform(self, residuals: Array) -> tuple[Array, Array]:
        """The log density of residuals (times, rows), and the logit of their CDF."""

        def standard(name: str, z: Array, df: Array) -> tuple[Array, Array]:
            return LAWS[name].log_prob(z, df), LAWS[name].cdf(z, df).logit

        scale = self.scale[:, None]
        log_prob, logits = _by_kind(self.errors, standard, residuals / scale, self.df[:, None])
        return log_prob - jnp.log(scale), logits

    def residuals_at(self, logits: Array) -> Array:
        """The residuals (times, rows) whose CDF has these logits."""

        def standard(name: str, logits: Array, df: Array) -> Array:
            return LAWS[name].quantile(Logit(logits), df)

        return self.scale[:, None] * _by_kind(self.errors, standard, logits, self.df[:, None])

    def logits(self, panel: Panel) -> Array:
        """The data on the copula's scale: logits of shape (times, rows), NaN at the gaps."""
        return self.transform(panel.y.T - self.mean(self.predictor(panel.x)))[1]

    def linearise(self, panel: Panel) -> tuple[Array, Array, list[Array]]:
        """The log densities and logits (times, rows), 0 at the gaps, and the derivatives of each.

        A parameter moves its own time only, so the derivatives have shape (parameters, rows).
        """
        observed = ~jnp.isnan(panel.y.T)

        def local(predictor: Array, scale: Array, df: Array) -> tuple[Array, Array]:
            moved = dataclasses.replace(
                self, table=jnp.column_stack([self.coefficients, scale, df])
            )
            residuals = jnp.where(observed, jnp.nan_to_num(panel.y.T) - self.mean(predictor), 0)
            return jax.tree.map(
                lambda value: jnp.where(observed, value, 0), moved.transform(residuals)
            )

        values, slopes = value_and_slopes(local, (self.predictor(panel.x), self.scale, self.df))

        def in_params(predictor: Array, scale: Array, df: Array) -> Array:
            columns = [predictor[:, None] * panel.x.transpose(1, 2, 0), scale[:, None], df[:, None]]
            return jnp.concatenate(columns, axis=1)[self.used]

        return *values, [in_params(*of_value) for of_value in zip(*slopes, strict=True)]
