"""Composite likelihood estimation as a pure function, for `jit` and `vmap` over data sets."""

from copulax.longitudinal.estimation import estimate, is_two_stage
from copulax.longitudinal.model import VineRegression
from copulax.longitudinal.panel import Panel
from copulax.numerics.sandwich import Estimates


def fit_composite(
    model: VineRegression,
    panel: Panel,
    method: str = "simultaneous",
    cluster: str = "subject",
    standard_errors: bool = True,
) -> Estimates:
    """Fit a vine regression by composite likelihood, treating blocks as independent.

    Nothing about the data is checked, and a failure is reported in `status`.

    Args:
        model: Gives the links, error laws and families. Its parameter values are ignored, and so
            are its copulas between blocks.
        panel: The data.
        method: "simultaneous", or "two-stage" to fit the margins first and then hold them.
        cluster: Standard errors allow for dependence within each "subject", each "block" or
            "both".
        standard_errors: False skips them.
    """
    clustered_by = cluster if standard_errors else None
    return estimate(model.without_between(), panel, is_two_stage(method), clustered_by)
