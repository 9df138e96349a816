"""Diagnostics and export of draws, which have shape (chains, draws, ...)."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from copulax.errors import require


def split_rhat(draws: Any) -> np.ndarray:
    """The split R-hat, which nears 1 as the chains agree. It is 1 for a constant."""
    from numpyro.diagnostics import split_gelman_rubin

    return _unless_constant(split_gelman_rubin, draws, 1.0)


def effective_size(draws: Any) -> np.ndarray:
    """The number of independent draws that would estimate the mean as well."""
    from numpyro.diagnostics import effective_sample_size

    return _unless_constant(effective_sample_size, draws, np.prod(np.shape(draws)[:2]))


def _unless_constant(statistic: Callable[..., Any], draws: Any, default: Any) -> np.ndarray:
    draws = np.asarray(draws, np.float64)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(np.ptp(draws, axis=(0, 1)) == 0, default, statistic(draws))


def to_arviz(
    posterior: Mapping[str, Any],
    coords: Mapping[str, Any] | None = None,
    dims: Mapping[str, list[str]] | None = None,
    **groups: Mapping[str, Any],
) -> Any:
    """ArviZ's `DataTree` of these draws, and of further groups such as `sample_stats`."""
    tree = {
        group: {name: np.asarray(values) for name, values in variables.items()}
        for group, variables in {"posterior": posterior, **groups}.items()
        if variables
    }
    return require("arviz_base", "arviz").from_dict(tree, coords=coords, dims=dims)
