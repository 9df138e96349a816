"""Predictive laws for the rows of a data frame."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from copulax.copulas.pair import sample_shape
from copulax.errors import InputError
from copulax.longitudinal.conditional import ConditionalLaw, conditional_law
from copulax.longitudinal.conditioning import (
    gaussian_correlation,
    history_depth,
    regression_weights,
)
from copulax.longitudinal.layout import Cells
from copulax.longitudinal.margins import Margins
from copulax.longitudinal.model import VineRegression
from copulax.numerics.derivatives import value_and_slopes
from copulax.numerics.padding import pad
from copulax.numerics.precision import as_float
from copulax.numerics.unit import interior

# Rows go through in batches of a fixed size, so that no new data need new compiled code.
_BATCH, _BATCH_WITH_GAPS = 128, 4


class _Batch(NamedTuple):
    rows: np.ndarray
    law: ConditionalLaw


@dataclass(frozen=True)
class Forecast:
    """The predictive law of each row of a frame.

    Methods broadcast their argument against the rows, which are its last axis.
    """

    batches: tuple[_Batch, ...]
    size: int
    dtype: Any

    @functools.cached_property
    def mean(self) -> np.ndarray:
        return self._gather([jax.device_get(batch.law).mean for batch in self.batches])

    @functools.cached_property
    def sd(self) -> np.ndarray:
        return self._gather([jax.device_get(batch.law).sd for batch in self.batches])

    def log_prob(self, y: Any) -> np.ndarray:
        """The log density."""
        return self._apply("log_prob", y)

    def cdf(self, y: Any) -> np.ndarray:
        return self._apply("cdf", y)

    def icdf(self, q: Any) -> np.ndarray:
        """The quantile function."""
        if not np.all((np.asarray(q) >= 0) & (np.asarray(q) <= 1)):
            raise InputError("Quantile levels must lie in [0, 1].")
        return self._apply("icdf", q)

    def sample(self, key: Array, shape: int | tuple[int, ...] = ()) -> np.ndarray:
        """Draws of shape (*shape, rows), each from its own row's law alone."""
        return self.icdf(
            interior(jax.random.uniform(key, (*sample_shape(shape), self.size), self.dtype)).p
        )

    def _apply(self, method: str, values: Any) -> np.ndarray:
        values = np.asarray(as_float(values), self.dtype)
        if values.shape[-1:] not in ((), (1,), (self.size,)):
            raise InputError(f"Shape {values.shape} does not broadcast against {self.size} rows.")
        shape = np.broadcast_shapes(values.shape, (self.size,))
        columns = np.broadcast_to(values, shape).reshape(int(np.prod(shape[:-1])), self.size).T
        parts = [
            _at_each(method, law, pad(columns[rows], 0.5, len(law.location)))
            for rows, law in self.batches
        ]
        return self._gather(parts, columns.shape[1:]).T.reshape(shape)

    def _gather(self, parts: list[Any], shape: tuple[int, ...] = ()) -> np.ndarray:
        result = np.empty((self.size, *shape), self.dtype)
        for (rows, _), part in zip(self.batches, parts, strict=True):
            result[rows] = np.asarray(part)[: len(rows)]
        return result


@functools.partial(jax.jit, static_argnums=0)
def _at_each(method: str, law: ConditionalLaw, columns: Array) -> Array:
    return jax.lax.map(getattr(law, method), columns.T).T


def forecast(
    model: VineRegression,
    covariance: np.ndarray | None,
    cells: Cells,
    horizon: np.ndarray,
    plug_in: bool,
) -> Forecast:
    """The laws of the frame's rows.

    Args:
        model: The fitted model.
        covariance: That of the padded coefficients, or None to treat them as known.
        cells: The rows, and every response that is known in their blocks.
        horizon: For each row, how many of the first times it may use.
        plug_in: Replace unknown earlier responses by their predictions.
    """
    margins, dtype = model.margins, model.margins.table.dtype
    predictor = np.sum(cells.x * np.asarray(margins.coefficients), axis=-1)
    mean, (steepness,) = jax.device_get(_mean_and_slope(margins, pad(predictor, 0).astype(dtype)))
    mean, gradients = mean[: len(cells.y)], steepness[: len(cells.y), :, None] * cells.x
    usable = np.arange(cells.y.shape[1]) < horizon[:, None]
    residuals = np.where(usable, (cells.y - mean)[cells.row], np.nan).astype(dtype)
    observed = ~np.isnan(residuals)
    if plug_in:
        _fill_in(model, residuals, cells.time)

    correlation, scale, batches = gaussian_correlation(model.vine), np.asarray(margins.scale), []

    def variance_of_mean(time: int, rows: np.ndarray, size: int) -> np.ndarray:
        if covariance is None:
            return np.zeros(len(rows))
        # Earlier residuals carry errors of estimation too, which partly offset this one.
        weights = np.asarray(_regression_weights(correlation, pad(observed[rows], False, size)))
        offsets = weights[: len(rows), time] * scale[time] / scale
        loading = (np.arange(len(scale)) == time) - offsets
        gradient = (loading[..., None] * gradients[cells.row[rows]]).reshape(len(rows), -1)
        return np.maximum(np.sum(gradient @ covariance * gradient, axis=1), 0)

    for time in np.unique(cells.time).tolist():
        for rows, law in _laws(model, time, residuals, np.flatnonzero(cells.time == time)):
            size = len(law.location)
            variance = variance_of_mean(time, rows, size)
            shift = (
                pad(values.astype(dtype), 0, size)
                for values in (mean[cells.row[rows], time], variance)
            )
            batches.append(_Batch(rows, _shifted(law, *shift)))
    return Forecast(tuple(batches), len(cells.row), dtype)


_regression_weights = jax.jit(regression_weights)
_shifted = jax.jit(ConditionalLaw.shifted)


@jax.jit
def _mean_and_slope(margins: Margins, predictor: Array) -> tuple[Array, list[Array]]:
    return value_and_slopes(lambda predictor: margins.mean(predictor.T).T, (predictor,))


def _laws(
    model: VineRegression, time: int, residuals: np.ndarray, rows: np.ndarray
) -> Iterator[_Batch]:
    """The laws of these rows' errors at one time."""
    observed: Any = ~np.isnan(residuals[rows, : max(time, 1)])
    broken = history_depth(observed) > observed.sum(axis=1)
    for gaps, size in ((False, _BATCH), (True, _BATCH_WITH_GAPS)):
        group = rows[broken == gaps]
        for start in range(0, len(group), size):
            batch = group[start : start + size]
            yield _Batch(
                batch, conditional_law(model, time, pad(residuals[batch], np.nan, size), gaps)
            )


def _fill_in(model: VineRegression, residuals: np.ndarray, times: np.ndarray) -> None:
    """Replace each unknown residual before a row's time by its conditional mean, in time order."""
    for time in range(times.max(initial=0)):
        unknown = np.flatnonzero((times > time) & np.isnan(residuals[:, time]))
        for rows, law in _laws(model, time, residuals, unknown):
            residuals[rows, time] = jax.device_get(law).mean[: len(rows)]
