"""Full likelihood estimation as a pure function, for `jit` and `vmap` over data sets."""

from copulax.errors import InputError
from copulax.longitudinal.estimation import estimate, is_two_stage
from copulax.longitudinal.model import VineRegression
from copulax.longitudinal.panel import Panel
from copulax.numerics.sandwich import Estimates


def fit_full(
    model: VineRegression,
    panel: Panel,
    method: str = "simultaneous",
    cluster: str = "subject",
    standard_errors: bool = True,
) -> Estimates:
    """Fit a vine regression by its full likelihood, with `model.between` joining the blocks.

    It is more efficient than `fit_composite`, whose arguments it shares, but biased if the families
    between blocks are wrong. A subject's block k follows its block k - 1, in any order of rows.
    """
    if not model.between:
        raise InputError(
            "The full likelihood needs copulas between blocks: "
            "VineRegression(margins, vine, between=[...]), with one for each tree."
        )
    return estimate(model, panel, is_two_stage(method), cluster if standard_errors else None)
