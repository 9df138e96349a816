"""Seasonal ARIMA errors, on statsmodels' Kalman filter. A series has NaN at its gaps."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from statsmodels.tsa.statespace.sarimax import SARIMAX

from copulax.studies.baselines import Baseline

CONVERGED, STALLED = "converged", "stalled"
_MAX_STEPS = 100
_DIFFUSE = 1e6  # The variance of a differenced series' level, before its first value.


class ArimaFit(NamedTuple):
    """Parameters by name, none if the fit failed, and how the search ended."""

    params: dict[str, float]
    status: str
    largest_root: float = np.nan


class _Errors(SARIMAX):
    """SARIMAX, with its stationary start summed by doubling.

    Its own solver wakes LAPACK's threads at every step, which is 15 times slower on busy cores.
    """

    def __init__(self, baseline: Baseline, series: np.ndarray) -> None:
        super().__init__(series, order=baseline.order, seasonal_order=baseline.seasonal_order)

    def update(self, *args: Any, **options: Any) -> Any:
        params, levels = super().update(*args, **options), self.loglikelihood_burn
        power, loading = self["transition"][levels:, levels:], self["selection"][levels:]
        variance = loading @ self["state_cov"] @ loading.T
        for _ in range(50):
            variance, power = variance + power @ variance @ power.T, power @ power
            if np.abs(power).max() < 1e-9:
                break
        start = _DIFFUSE * np.eye(self.k_states)
        start[levels:, levels:] = variance
        self.ssm.initialize_known(np.zeros(self.k_states), start)
        return params


def fit_arima(baseline: Baseline, series: Sequence[np.ndarray]) -> ArimaFit:
    """Maximum likelihood for independent series that share their parameters."""
    count = sum(np.isfinite(values).sum() for values in series)
    if not count:
        return ArimaFit({}, "failed: no training responses")
    models = [_Errors(baseline, values) for values in series]
    joined = _Errors(baseline, np.concatenate(series))  # For starting values.
    if count < (needed := joined.k_states + 2 * joined.k_params):
        return ArimaFit({}, f"failed: {count} training responses, of the {needed} needed")

    def loss(free: np.ndarray) -> float:
        params = joined.transform_params(free)
        return -sum(_log_likelihood(model, params) for model in models) / count

    with warnings.catch_warnings(action="ignore"):  # The status says how it went.
        try:
            start = joined.untransform_params(joined.start_params)
            # Near a unit root, one-sided differences and L-BFGS stop far short of the maximum.
            options = {"gtol": 1e-4, "maxiter": _MAX_STEPS}
            found = minimize(loss, start, method="BFGS", jac="3-point", options=options)
        except (ValueError, IndexError) as error:
            return ArimaFit({}, f"failed: {error}")
    if not np.isfinite(found.fun):
        return ArimaFit({}, "failed: the likelihood is not finite")
    params = joined.transform_params(found.x)
    fitted = joined.filter(params, cov_type="none")
    roots = [*np.roots(fitted.polynomial_reduced_ar), *np.roots(fitted.polynomial_reduced_ma)]
    return ArimaFit(
        dict(zip(joined.param_names, params, strict=True)),
        CONVERGED if found.success else STALLED,
        np.abs(roots).max(initial=0),
    )


def forecast_arima(
    baseline: Baseline, fit: ArimaFit, series: np.ndarray, places: np.ndarray, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and sd at each place, given the series up to `steps` places before it.

    Both are NaN where a differenced series has too little history to fix its level.
    """
    filtered = _Errors(baseline, series).filter(list(fit.params.values()), return_ssm=True)
    origins = np.maximum(places - steps + 1, 0)
    moves = places - origins
    transition, selection = filtered.transition[..., 0], filtered.selection[..., 0]
    loadings = [filtered.design[0, :, 0]]
    for _ in range(moves.max(initial=0)):
        loadings.append(loadings[-1] @ transition)
    shocks = fit.params["sigma2"] * np.sum((loadings @ selection) ** 2, axis=1)
    loading, noise = np.array(loadings)[moves], (np.cumsum(shocks) - shocks)[moves]
    mean = np.einsum("ni,in->n", loading, filtered.predicted_state[:, origins])
    covariances = filtered.predicted_state_cov[..., origins]
    variance = noise + np.einsum("ni,ijn,nj->n", loading, covariances, loading)
    known = (variance > 0) & (variance < _DIFFUSE / 100)
    return np.where(known, mean, np.nan), np.sqrt(np.where(known, variance, np.nan))


def _log_likelihood(model: Any, params: np.ndarray) -> float:
    try:
        terms = model.loglikeobs(params)[model.loglikelihood_burn :]
    except np.linalg.LinAlgError:
        return -np.inf
    # A filter that has broken down gives terms of 0, which can pass for a maximum.
    observed = np.isfinite(model.endog[model.loglikelihood_burn :]).sum()
    return terms.sum() if np.count_nonzero(terms) == observed else -np.inf
