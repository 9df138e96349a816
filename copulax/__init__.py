"""Copulas, vines, Pólya trees and flexible regression for dependent data, in JAX.

Names load on first use, so that importing the package costs nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from copulax import bayes, datasets, polya, regression
    from copulax.bayes.dirichlet.fitting import group_copulas, grouping_tables
    from copulax.bayes.dirichlet.model import grouping_model
    from copulax.bayes.dirichlet.partitions import compare_partitions
    from copulax.bayes.dirichlet.prior import GroupingPrior
    from copulax.bayes.hierarchical.fitting import fit_hierarchical, hierarchical_tables
    from copulax.bayes.hierarchical.layered import LayeredPrior
    from copulax.bayes.hierarchical.model import hierarchical_model, sample_population
    from copulax.bayes.hierarchical.prior import HierarchicalPrior
    from copulax.copulas.fitting import PairFit, fit_pair, select_pair
    from copulax.copulas.likelihood import maximum_likelihood
    from copulax.copulas.multivariate.construct import multivariate
    from copulax.copulas.multivariate.fitting import fit_multivariate
    from copulax.copulas.multivariate.likelihood import multivariate_mle
    from copulax.copulas.pair import PairCopula, pair, pair_from_tau
    from copulax.errors import ConvergenceError, CopulaxError, InputError
    from copulax.io.saving import load, save
    from copulax.io.tables import read_table
    from copulax.joint.distribution import Joint
    from copulax.joint.fitting import fit_joint
    from copulax.longitudinal.composite import fit_composite
    from copulax.longitudinal.conditional import conditional_law
    from copulax.longitudinal.fitting import fit_longitudinal
    from copulax.longitudinal.full import fit_full
    from copulax.longitudinal.margins import Margins
    from copulax.longitudinal.model import VineRegression
    from copulax.longitudinal.panel import Panel
    from copulax.longitudinal.result import LongitudinalFit
    from copulax.longitudinal.simulation import block_vine, simulate_longitudinal
    from copulax.margins.fitting import fit_margin
    from copulax.margins.ranks import pseudo_observations
    from copulax.margins.univariate import margin
    from copulax.numerics.optimise import Status
    from copulax.numerics.precision import enable_x64
    from copulax.plots.chains import plot_traces
    from copulax.plots.clusters import plot_co_clustering, plot_forest
    from copulax.plots.copulas import plot_contours, plot_pairs
    from copulax.plots.predictive import plot_densities
    from copulax.plots.regression import plot_dependence, plot_regression
    from copulax.plots.vines import plot_trees
    from copulax.regression.comparison import lpds
    from copulax.regression.copula import fit_copula_regression
    from copulax.regression.joe_clayton import joe_clayton
    from copulax.regression.mixture import fit_mixture
    from copulax.regression.priors import RegressionPrior
    from copulax.regression.returns import return_covariates
    from copulax.regression.splines.fitting import fit_spline
    from copulax.studies.running import run_study
    from copulax.studies.study import Estimate, ScoreStudy, Study
    from copulax.vines.dissmann import select_families, select_vine
    from copulax.vines.estimation import estimate_vine
    from copulax.vines.fitting import fit_vine
    from copulax.vines.goodness import goodness_of_fit
    from copulax.vines.result import VineFit
    from copulax.vines.structure import Structure
    from copulax.vines.vine import Vine
    from copulax.vines.vuong import vuong_test

__version__ = "0.5.0"

_EXPORTS = {
    "bayes.dirichlet.fitting": ("group_copulas", "grouping_tables"),
    "bayes.dirichlet.model": ("grouping_model",),
    "bayes.dirichlet.partitions": ("compare_partitions",),
    "bayes.dirichlet.prior": ("GroupingPrior",),
    "bayes.hierarchical.fitting": ("fit_hierarchical", "hierarchical_tables"),
    "bayes.hierarchical.layered": ("LayeredPrior",),
    "bayes.hierarchical.model": ("hierarchical_model", "sample_population"),
    "bayes.hierarchical.prior": ("HierarchicalPrior",),
    "copulas.fitting": ("PairFit", "fit_pair", "select_pair"),
    "copulas.likelihood": ("maximum_likelihood",),
    "copulas.multivariate.construct": ("multivariate",),
    "copulas.multivariate.fitting": ("fit_multivariate",),
    "copulas.multivariate.likelihood": ("multivariate_mle",),
    "copulas.pair": ("PairCopula", "pair", "pair_from_tau"),
    "errors": ("ConvergenceError", "CopulaxError", "InputError"),
    "io.saving": ("load", "save"),
    "io.tables": ("read_table",),
    "joint.distribution": ("Joint",),
    "joint.fitting": ("fit_joint",),
    "longitudinal.composite": ("fit_composite",),
    "longitudinal.conditional": ("conditional_law",),
    "longitudinal.fitting": ("fit_longitudinal",),
    "longitudinal.full": ("fit_full",),
    "longitudinal.margins": ("Margins",),
    "longitudinal.model": ("VineRegression",),
    "longitudinal.panel": ("Panel",),
    "longitudinal.result": ("LongitudinalFit",),
    "longitudinal.simulation": ("block_vine", "simulate_longitudinal"),
    "margins.fitting": ("fit_margin",),
    "margins.ranks": ("pseudo_observations",),
    "margins.univariate": ("margin",),
    "numerics.optimise": ("Status",),
    "numerics.precision": ("enable_x64",),
    "plots.chains": ("plot_traces",),
    "plots.clusters": ("plot_co_clustering", "plot_forest"),
    "plots.copulas": ("plot_contours", "plot_pairs"),
    "plots.predictive": ("plot_densities",),
    "plots.regression": ("plot_dependence", "plot_regression"),
    "plots.vines": ("plot_trees",),
    "regression.comparison": ("lpds",),
    "regression.copula": ("fit_copula_regression",),
    "regression.joe_clayton": ("joe_clayton",),
    "regression.mixture": ("fit_mixture",),
    "regression.priors": ("RegressionPrior",),
    "regression.returns": ("return_covariates",),
    "regression.splines.fitting": ("fit_spline",),
    "studies.running": ("run_study",),
    "studies.study": ("Estimate", "ScoreStudy", "Study"),
    "vines.dissmann": ("select_families", "select_vine"),
    "vines.estimation": ("estimate_vine",),
    "vines.fitting": ("fit_vine",),
    "vines.goodness": ("goodness_of_fit",),
    "vines.result": ("VineFit",),
    "vines.structure": ("Structure",),
    "vines.vine": ("Vine",),
    "vines.vuong": ("vuong_test",),
}
_PACKAGES = ("bayes", "datasets", "polya", "regression")
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULES)  # pyright: ignore[reportUnsupportedDunderAll]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return importlib.import_module(f"copulax.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'copulax' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"copulax.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted([*_MODULES, *_PACKAGES])
