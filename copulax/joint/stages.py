"""The two stages of a fit: each margin alone, then the copula at the margins' logits."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from copulax.copulas.families import FAMILIES
from copulax.copulas.multivariate.construct import template
from copulax.copulas.multivariate.copula import MultivariateCopula
from copulax.copulas.multivariate.likelihood import fit_logits
from copulax.copulas.pair import PairCopula, pair
from copulax.errors import InputError, check_choice
from copulax.joint.dependence import Fittable
from copulax.margins.families import FAMILIES as MARGINS
from copulax.margins.likelihood import margin_mle
from copulax.margins.univariate import Margin, margin
from copulax.numerics.optimise import Status, require_convergence
from copulax.vines.dissmann import select_vine
from copulax.vines.estimation import fit_sequentially
from copulax.vines.fitting import fit_vine
from copulax.vines.vine import Vine

Kind = PairCopula | Fittable | None
"""A copula whose parameters are yet to be fitted, or None for a vine that is yet to be selected."""


def settle(status: Any, strict: bool, what: str, remedy: str) -> bool:
    """Whether a search converged. If `strict`, it must have."""
    if strict:
        require_convergence(status, what, f"{remedy}, or pass strict=False.")
    return int(status) == Status.CONVERGED


def first_stage(
    name: Any, family: str, values: np.ndarray, weights: np.ndarray, strict: bool
) -> tuple[Margin, bool]:
    """The fitted margin of one column, and whether its search converged."""
    if family == "empirical":
        return margin(family, values, weights=weights), True
    support = MARGINS[family].support
    for bad in values[~(support.holds(values) | np.isnan(values))][:1]:
        raise InputError(f"A {family} margin lies in {support[:2]}, but column {name!r} has {bad}.")
    fitted, solution = margin_mle(family, values, weights)
    what = f"The {family} fit of column {name!r}"
    return fitted, settle(solution.status, strict, what, "Look for ties, try another margin")


def copula_kind(copula: Any, dimension: int, options: dict[str, Any]) -> Kind:
    """What the `copula` and `options` of `fit_joint` ask for."""
    if isinstance(copula, str):
        check_choice("copula", copula, (*FAMILIES, "vine"))
        if copula == "vine":
            return None
    for option in options.keys() - ({"structure"} if isinstance(copula, str) else set()):
        raise InputError(f"The option {option!r} does not apply to this copula.")
    if isinstance(copula, str) and dimension == 2 and not options:
        return pair(copula, tuple(np.mean(p.bounds).item() for p in FAMILIES[copula].parameters))
    if isinstance(copula, str):
        return template(copula, dimension, options.get("structure"))
    if not isinstance(copula, PairCopula | Fittable):
        raise InputError(f"Expected a copula or its name, not a {type(copula).__name__}.")
    if copula.dimension != dimension:
        raise InputError(f"The copula has {copula.dimension} variables, but x has {dimension}.")
    return copula


def second_stage(
    kind: Kind,
    logits: np.ndarray,
    weights: np.ndarray,
    names: tuple[Any, ...],
    max_gaps: int,
    strict: bool,
    options: dict[str, Any],
) -> tuple[Fittable, float, bool]:
    """The fitted copula, its log-likelihood, and whether its search converged."""
    if isinstance(kind, MultivariateCopula):
        found, solution = fit_logits(kind.with_params(), logits, weights, max_gaps)
    else:
        u = pd.DataFrame(special.expit(logits.T), columns=pd.Index(names))
        if kind is None:
            fit = select_vine(u, weights=weights, strict=strict, **options)
        else:
            fit = fit_vine(u, kind, weights=weights, strict=strict)
        found = Vine.from_pairs(fit.model.structure, fit.model.pairs)
        if np.nanmax(np.abs(logits)) < -0.7 * np.log(np.finfo(logits.dtype).eps):
            return found, fit.log_likelihood, fit.converged
        # Some of u lost its distance from the border, which the logits still have.
        solution = fit_sequentially(found, logits, weights)[0]
        found = found.with_params(solution.params)
    converged = settle(solution.status, strict, "The copula's fit", "Try another copula or margin")
    return found, float(solution.log_likelihood), converged
