"""Priors, which users state for each feature itself at average covariates."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from copulax.errors import InputError, check_choice

UNIT_INFORMATION = "unit-information"
_CONFIDENT = 1e9  # A beta-binomial prior this sure of its rate is binomial.
_DEFAULTS = {
    "loc": (0.0, 10.0),
    "scale": (0.8**0.5, 1.0),
    "skew": (1.0, 1.0),
    "df": (10.0, 7.0),
    "size": (10.0, 30.0),
    **dict.fromkeys(("lower", "upper", "tau"), (0.2, 0.05**0.5)),
}


class RegressionPrior(NamedTuple):
    """The prior of a mixture or a copula regression.

    Attributes:
        features: By name, a feature's mean and standard deviation at average covariates. Those of
            "loc" and "scale" are in standard deviations of the response, from its mean.
        slope: The standard deviation of a slope on a standardised covariate.
        gate: That of a gate's coefficients, or "unit-information" for N(0, n (ZᵀZ)⁻¹).
        scaling: "standard" gives covariates variance 1, and "range" maps them to [-1, 1].
        inclusion: Under selection, each slope's probability of being in, or the two parameters of
            a beta prior on that probability.
    """

    features: Mapping[str, tuple[float, float]] | None = None
    slope: float = 1.0
    gate: float | str = 2.5
    scaling: str = "standard"
    inclusion: float | tuple[float, float] = 0.5

    def check(self) -> None:
        check_choice("scaling", self.scaling, ("standard", "range"))
        for name, moments in (self.features or {}).items():
            check_choice("feature", name, _DEFAULTS)
            if np.shape(moments) != (2,) or not (np.isfinite(moments).all() and moments[1] > 0):
                raise InputError(f"The prior of {name} is a mean and a positive sd, not {moments}.")
        if isinstance(self.gate, str):
            check_choice("gate prior", self.gate, [UNIT_INFORMATION])
        widths = np.array([self.slope, self.gate_sd, *self.beta_binomial])
        if len(widths) != 4 or not np.all((widths > 0) & np.isfinite(widths)):
            raise InputError(
                "slope and gate must be positive, and inclusion a probability in (0, 1) or two "
                f"positive numbers: {self}."
            )

    @property
    def gate_sd(self) -> float:
        return 1.0 if isinstance(self.gate, str) else self.gate

    @property
    def beta_binomial(self) -> np.ndarray:
        given = np.asarray(self.inclusion, float)
        return given if given.ndim else _CONFIDENT * np.array([given, 1 - given])

    def moments(self, feature: str) -> tuple[float, float]:
        return {**_DEFAULTS, **(self.features or {})}[feature]


class Feature(NamedTuple):
    """A feature's prior on the scale of its link.

    Attributes:
        mean, sd: Of its intercept. The mean may be an array over the copies.
        unit: The size of a slope that matters, which the prior's `slope` multiplies.
        copies: How many predictors it has.
        bounded: Whether its likelihood can level off, so that without a prior it needs limits.
    """

    mean: Any
    sd: float
    unit: float = 1.0
    copies: int = 1
    bounded: bool = True


def on_link(name: str, link: str, mean: float, sd: float, unit: float = 1.0) -> Feature:
    """The normal prior of an intercept that gives a feature these moments, nearly."""
    if link == "identity":
        return Feature(mean, sd, unit)
    if link == "logit":
        count = mean * (1 - mean) / sd**2 - 1
        if not count > 0:
            raise InputError(f"No law in (0, 1) has the mean {mean} and sd {sd} given for {name}.")
        shapes = np.array([mean, 1 - mean]) * count
        return Feature(
            -np.diff(special.digamma(shapes))[0], special.polygamma(1, shapes).sum() ** 0.5
        )
    if not mean > 0:
        raise InputError(f"Under the {link} link, {name} needs a positive mean, not {mean:.4g}.")
    variance = math.log1p((sd / mean) ** 2)
    if link == "log":
        return Feature(math.log(mean) - variance / 2, variance**0.5)
    median = mean * math.exp(-variance / 2)
    stretch = median / -math.expm1(-median)  # The softplus link's slope in the feature's log.
    return Feature(median + math.log(-math.expm1(-median)), stretch * variance**0.5, stretch)
