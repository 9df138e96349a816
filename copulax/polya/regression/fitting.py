"""Pólya tree regression in one call."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from jax import Array

from copulax.errors import InputError, check_choice
from copulax.numerics.precision import from_polars
from copulax.polya.regression.centred import STEPS, fit_centred
from copulax.polya.regression.windows import KERNELS, PRESETS, cross_validate, fit_windows

if TYPE_CHECKING:
    from copulax.polya.regression.result import Regression, Training

METHODS = ("centred", "thesis")
MIN_ROWS, MAX_ROWS = 5, 1_000_000
ETAS = np.arange(2, 20) / 20


def regress(
    key: Array,
    x: Any,
    y: Any,
    *,
    method: str = "centred",
    groups: Any = None,
    categorical: Any = (),
    resolution: float | None = None,
    steps: int = STEPS,
    eta: float | Sequence[float] | None = None,
    kernel: str = "gaussian",
    preset: str = "written",
    dtype: Any = None,
) -> "Regression":
    """Estimate the whole law of y given x, with no assumed form.

    Args:
        key: A random key.
        x: An array or data frame with a row for each case. It may have labels and gaps.
        y: The responses, in the same order. Rows without one are left out.
        method: "centred", a location-scale model with a local tree for its errors, or "thesis".
        groups: A label for each row, such as its subject. The fit then suits new groups.
        categorical: The names, or for an array the places, of columns whose numbers are labels.
        resolution: For "centred", the unit to which y was rounded. By default its ties show it.
        steps: For "centred", the optimiser's steps.
        eta: For "thesis", the rate at which boxes shrink, or candidates to cross-validate. By
            default these run from 0.1 to 0.95.
        kernel: For "thesis", "gaussian" or "uniform" weights within a box.
        preset: For "thesis", the boxes and domain as "written", or as in its "simulation" tables.
        dtype: "float32" or "float64", to convert the data.
    """
    import pandas as pd

    from copulax.polya.regression.result import Regression, Route
    from copulax.polya.regression.ties import rounding_unit

    check_choice("method", method, METHODS)
    check_choice("kernel", kernel, KERNELS)
    check_choice("preset", preset, PRESETS)
    training = _training(x, y, groups, categorical, dtype)
    sample = training.sample(Route())

    if method == "centred":
        if eta is not None or (kernel, preset) != ("gaussian", "written"):
            raise InputError('eta, kernel and preset belong to method="thesis".')
        if not isinstance(steps, int | np.integer) or steps < 0:
            raise InputError(f"steps must be a whole number of at least 0, but is {steps!r}.")
        unit = rounding_unit(training.y) if resolution is None else float(resolution)
        if not 0 <= unit < np.inf:
            raise InputError(f"resolution must be finite and at least 0, but is {resolution}.")
        fit = functools.partial(fit_centred, key, resolution=unit, steps=int(steps))
        return Regression(training, fit, fit(sample), resolution=unit)

    if resolution is not None or steps != STEPS:
        raise InputError('resolution and steps belong to method="centred".')
    etas, validation = np.ravel(ETAS if eta is None else eta), None
    if etas.dtype.kind != "f" or not etas.size or not ((etas > 0) & (etas < 1)).all():
        raise InputError(f"eta must be one or more numbers between 0 and 1, but is {eta!r}.")
    if len(etas) > 1:
        errors = np.asarray(cross_validate(key, sample, etas, kernel, preset))
        validation = pd.Series(errors, pd.Index(etas, name="eta"), name="mae")
        etas = etas[[errors.argmin()]]
    fit = functools.partial(fit_windows, eta=etas[0], kernel=kernel, preset=preset)
    return Regression(training, fit, fit(sample), eta=float(etas[0]), validation=validation)


def _training(x: Any, y: Any, groups: Any, categorical: Any, dtype: Any) -> "Training":
    import pandas as pd

    from copulax.polya.regression.covariates import Covariates, as_table, numbers_of
    from copulax.polya.regression.result import Training
    from copulax.polya.regression.ties import tie_labels

    frame = as_table(x := from_polars(x))
    if len(frame) > MAX_ROWS:
        raise InputError(f"x has {len(frame):,} rows, but the limit is {MAX_ROWS:,}.")

    index = frame.index

    def column(values: Any, name: str) -> pd.DataFrame:
        table = as_table(values, name=name)
        if table.shape != (len(index), 1):
            raise InputError(
                f"{name} needs one value for each of x's {len(index)} rows, "
                f"but has shape {np.shape(values)}."
            )
        shuffled = not table.index.equals(index) and table.index.isin(index).all()
        if shuffled and all(isinstance(v, pd.Series | pd.DataFrame) for v in (x, values)):
            raise InputError(f"x and {name} have their rows in different orders. Align them.")
        return table.set_axis([name], axis=1)

    responses = numbers_of(column(y, "y"), dtype)[:, 0]
    kept = ~np.isnan(responses)
    frame, responses, labels = frame.loc[kept], responses[kept], np.arange(kept.sum())
    if len(frame) < MIN_ROWS:
        raise InputError(f"A fit needs {MIN_ROWS} rows with a response, but got {len(frame)}.")
    if np.ptp(responses) == 0:
        raise InputError(f"y is {responses[0]} in every row, so it has no density.")
    if groups is not None:
        labels = tie_labels(column(groups, "groups").to_numpy()[kept, 0])
        if labels.max() == 0:
            raise InputError("groups has only one label, so no group can be left out.")

    named = isinstance(x, pd.DataFrame | dict)
    covariates = Covariates.learn(frame, named, categorical, dtype)
    values = covariates.read(frame)
    precision = np.result_type(values, responses)
    return Training(covariates, values.astype(precision), responses.astype(precision), labels)
