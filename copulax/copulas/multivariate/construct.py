"""Making multivariate copulas from their names."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from copulax.copulas.families import FAMILIES
from copulax.copulas.multivariate.archimedean import Clayton, Frank, Gumbel, Joe
from copulax.copulas.multivariate.copula import MultivariateCopula
from copulax.copulas.multivariate.elliptical import Autoregressive, Exchangeable
from copulax.copulas.multivariate.unstructured import Unstructured, has_correlation_form
from copulax.copulas.pair import check_domain
from copulax.errors import InputError, check_choice
from copulax.numerics.arguments import check_broadcast, split_params
from copulax.numerics.precision import is_traced

MAX_DIMENSION = 1000
ELLIPTICAL = ("gaussian", "student")
ARCHIMEDEAN = {"clayton": Clayton, "gumbel": Gumbel, "frank": Frank, "joe": Joe}
STRUCTURES = {kind.structure: kind for kind in (Unstructured, Exchangeable, Autoregressive)}


def template(family: str, dimension: int, structure: str | None = None) -> MultivariateCopula:
    """A copula that has no parameters yet. An elliptical one is unstructured by default."""
    check_choice("multivariate family", family, (*ELLIPTICAL, *ARCHIMEDEAN))
    if not (isinstance(dimension, int | np.integer) and 2 <= dimension <= MAX_DIMENSION):
        raise InputError(
            f"The dimension must be a whole number from 2 to {MAX_DIMENSION}, but is {dimension}."
        )
    if family in ARCHIMEDEAN:
        if structure not in (None, "exchangeable"):
            raise InputError(f"{family} is exchangeable, so it cannot be {structure!r}.")
        return ARCHIMEDEAN[family](family, (), int(dimension))
    check_choice("structure", structure or "unstructured", STRUCTURES)
    return STRUCTURES[structure or "unstructured"](family, (), int(dimension))


def multivariate(
    family: str, params: Any, dimension: int | None = None, structure: str | None = None
) -> MultivariateCopula:
    """Make a copula of two or more variables.

    Args:
        family: "gaussian", "student", "clayton", "gumbel", "frank" or "joe".
        params: θ, ρ, or for Student (ρ, ν). ρ is a number or a correlation matrix. Further leading
            axes broadcast against the data.
        dimension: The number of variables, unless a matrix gives it.
        structure: For Gaussian and Student: "unstructured", which a matrix implies,
            "exchangeable", which a number implies, or "ar1".
    """
    check_choice("multivariate family", family, (*ELLIPTICAL, *ARCHIMEDEAN))
    names = [parameter.name for parameter in FAMILIES[family].parameters]
    nested = family == "gaussian" and isinstance(params, list) and len(params) > 1
    values = split_params(family, names, (params,) if nested else params)
    shape = values[0].shape
    if family in ELLIPTICAL and structure is None:
        square = len(shape) > 1 and (dimension is None or shape[-1] == shape[-2])
        structure = "unstructured" if square else "exchangeable"
    is_matrix = family in ELLIPTICAL and structure == "unstructured"
    if is_matrix:
        dimension, shape = _check_matrix(values[0], dimension), shape[:-2]
    if dimension is None:
        raise InputError(f"{family} needs a `dimension`, which only a correlation matrix implies.")
    check_broadcast("The parameters", shape, *(value.shape for value in values[1:]))
    copula = template(family, dimension, structure)
    for k in range(1 if is_matrix else 0, len(values)):
        check_domain(family, copula.parameters[k], values[k])
    return copula.with_params(*map(jnp.asarray, values))


def _check_matrix(matrix: Any, dimension: int | None) -> int:
    """Raise unless `matrix` holds correlation matrices, and return their size."""
    size = dimension or (matrix.shape or (2,))[-1]
    if matrix.shape[-2:] != (size, size):
        raise InputError(
            f"An unstructured rho must have shape (..., {size}, {size}), but has {matrix.shape}."
        )
    if not is_traced(matrix):
        matrix = np.asarray(matrix)
        if not has_correlation_form(matrix).all():
            raise InputError("A correlation matrix must be symmetric, with 1 on its diagonal.")
        if (least := np.linalg.eigvalsh(matrix).min()) <= 0:
            raise InputError(
                f"A correlation matrix must be positive definite, but has eigenvalue {least:.3g}."
            )
    return size
