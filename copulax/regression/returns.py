"""Covariates that describe a series of returns by its own past."""

from typing import Any

import numpy as np
import pandas as pd

from copulax.errors import InputError
from copulax.frames.columns import as_numbers, row_name
from copulax.numerics.precision import from_polars

_WINDOWS, _DECAYS = {"LastDay": 1, "LastWeek": 5, "LastMonth": 20}, (0.95, 0.8)


def return_covariates(
    close: Any = None, high: Any = None, low: Any = None, *, returns: Any = None, log: bool = True
) -> pd.DataFrame:
    """Each day's `return`, beside covariates that use earlier days alone.

    The days before the first with 20 earlier returns are left out.

    Args:
        close: Closing prices in time order. A return is 100 times the change in their log.
        high: Each day's highest price, for the columns `MaxMin95` and `MaxMin80`.
        low: Each day's lowest.
        returns: The returns themselves, in place of `close`.
        log: Take the logs of the measures of volatility.
    """
    if (close is None) == (returns is None) or (high is None) != (low is None):
        raise InputError("Give either close or returns, and high together with low.")
    y = _checked(returns, "returns") if close is None else _log_price(close, "close").diff()
    columns = {"return": y} | {name: y.shift(1).rolling(k).sum() for name, k in _WINDOWS.items()}
    pasts = {"CloseAbs": y.abs().shift(2), "CloseSqr": y.pow(2).shift(2)}
    if high is not None:
        ranges = _log_price(high, "high").to_numpy() - _log_price(low, "low").to_numpy()
        if len(ranges) != len(y) or ranges.min() < 0:
            raise InputError("high and low need a price for each day, with high at least low.")
        pasts["MaxMin"] = pd.Series(ranges, y.index).shift(1)
    for name, past in pasts.items():
        for decay in _DECAYS:
            average = past.ewm(alpha=1 - decay).mean() ** (0.5 if name == "CloseSqr" else 1)
            with np.errstate(divide="ignore"):
                columns[f"{name}{100 * decay:.0f}"] = np.log(average) if log else average
    table = pd.DataFrame(columns).iloc[max(_WINDOWS.values()) + (close is not None) :]
    if table.empty:
        raise InputError(f"The covariates need more than 20 returns, but there are {y.count()}.")
    return table


def _checked(values: Any, name: str) -> pd.Series:
    series = as_numbers(pd.Series(from_polars(values)).rename(name))
    for position in np.flatnonzero(~np.isfinite(series))[:1]:
        raise InputError(f"{name} is {series.iloc[position]} in {row_name(series, position)}.")
    if isinstance(series.index, pd.DatetimeIndex) and not series.index.is_monotonic_increasing:
        raise InputError(f"{name} must be in time order. Sort it first.")
    return series


def _log_price(values: Any, name: str) -> Any:
    series = _checked(values, name)
    for position in np.flatnonzero(series <= 0)[:1]:
        raise InputError(f"{name} must be positive, but not in {row_name(series, position)}.")
    return 100 * np.log(series)
