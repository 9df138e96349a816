"""Putting a cluster's columns on the copula scale, as logits."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import special

from copulax.errors import CopulaxError, InputError, check_choice
from copulax.margins.families import FAMILIES
from copulax.margins.fitting import fit_margin
from copulax.margins.ranks import pseudo_observations
from copulax.margins.univariate import Margin
from copulax.numerics.fits import Fit
from copulax.numerics.padding import pad

MIN_ROWS = 10  # With fewer, ranks often agree exactly, which no copula can fit.
RANKS = ("ranks", "empirical")


def margin_families(margins: Any, variables: list[Any]) -> tuple[str | None, ...]:
    """Each variable's margin. Those that a dictionary leaves out are ranked."""
    if isinstance(margins, Mapping):
        for name in margins:
            check_choice("column", name, variables)
        margins = [margins.get(name, "ranks") for name in variables]
    families = tuple(margins) if isinstance(margins, list | tuple) else (margins,) * len(variables)
    if len(families) != len(variables):
        raise InputError(f"There are {len(variables)} columns, but {len(families)} margins.")
    return families


def to_logits(
    cluster: Any, column: Any, family: str | None, x: np.ndarray, fixed: Any = None
) -> tuple[np.ndarray, Fit | None]:
    """One column's logits, and the fit of any parametric margin. Without one, x is uniform."""
    check_choice("margin", family or "ranks", (*RANKS, *FAMILIES))
    try:
        return _to_logits(family, x, fixed)
    except CopulaxError as error:
        raise type(error)(f"Cluster {cluster!r}, column {column!r}: {error}") from None


def _to_logits(family: str | None, x: np.ndarray, fixed: Any) -> tuple[np.ndarray, Fit | None]:
    seen = x[~np.isnan(x)]
    for bad in seen[np.isinf(seen) if family else (seen <= 0) | (seen >= 1)][:1]:
        hint = "Mark a gap by NaN" if family else 'For raw data, ask for margins, such as "ranks"'
        limits = "be finite" if family else "lie strictly between 0 and 1"
        raise InputError(f"Values must {limits}, but one is {bad}. {hint}.")
    if len(seen) > 2 and seen.min() == seen.max():
        raise InputError("It is constant, so it has no dependence to fit.")
    if family is None or not len(seen):
        return special.logit(x), None
    if len(seen) < MIN_ROWS:
        raise InputError(
            f"A margin needs {MIN_ROWS} values, but there are {len(seen)}. "
            "Put small clusters on the copula scale with margins that they share."
        )
    if family in RANKS:
        return special.logit(pseudo_observations(x)), None
    fit = fit_margin(x, family, fixed=fixed)
    return np.asarray(_fitted_logits(fit.model, pad(x, np.nan)))[: len(x)], fit


@jax.jit
def _fitted_logits(margin: Margin, x: Array) -> Array:
    return jnp.where(jnp.isnan(x), x, margin.masked(x)[1].logit)
