"""Flexible regression: smooth mixtures, splines and covariate-dependent copulas."""

from copulax.regression.copula import CopulaRegression
from copulax.regression.mixture import Mixture
from copulax.regression.splines.fitting import Spline

__all__ = ["CopulaRegression", "Mixture", "Spline"]
