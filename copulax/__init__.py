"""Copulas, vines and vine regression for dependent data, in JAX.

Names load on first use, so that importing the package costs nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from copulax.copulas.fitting import PairFit, fit_pair, select_pair
    from copulax.copulas.likelihood import maximum_likelihood
    from copulax.copulas.pair import PairCopula, pair, pair_from_tau
    from copulax.errors import ConvergenceError, CopulaxError, InputError
    from copulax.io.tables import read_table
    from copulax.longitudinal.composite import fit_composite
    from copulax.longitudinal.conditional import conditional_law
    from copulax.longitudinal.fitting import fit_longitudinal
    from copulax.longitudinal.margins import Margins
    from copulax.longitudinal.model import VineRegression
    from copulax.longitudinal.panel import Panel
    from copulax.longitudinal.result import LongitudinalFit
    from copulax.longitudinal.simulation import block_vine, simulate_longitudinal
    from copulax.numerics.optimise import Status
    from copulax.numerics.precision import enable_x64
    from copulax.vines.dissmann import select_families
    from copulax.vines.structure import Structure
    from copulax.vines.vine import Vine

__version__ = "0.1.0"

_EXPORTS = {
    "copulas.fitting": ("PairFit", "fit_pair", "select_pair"),
    "copulas.likelihood": ("maximum_likelihood",),
    "copulas.pair": ("PairCopula", "pair", "pair_from_tau"),
    "copulas.multivariate.construct": ("multivariate",),
    "copulas.multivariate.fitting": ("fit_multivariate",),
    "joint.distribution": ("Joint",),
    "joint.fitting": ("fit_joint",),
    "margins.univariate": ("margin",),
    "longitudinal.full": ("fit_full",),
    "plots.copulas": ("plot_contours", "plot_pairs"),
    "plots.vines": ("plot_trees",),
    "errors": ("ConvergenceError", "CopulaxError", "InputError"),
    "io.tables": ("read_table",),
    "longitudinal.composite": ("fit_composite",),
    "longitudinal.conditional": ("conditional_law",),
    "longitudinal.fitting": ("fit_longitudinal",),
    "longitudinal.margins": ("Margins",),
    "longitudinal.model": ("VineRegression",),
    "longitudinal.panel": ("Panel",),
    "longitudinal.result": ("LongitudinalFit",),
    "longitudinal.simulation": ("block_vine", "simulate_longitudinal"),
    "numerics.optimise": ("Status",),
    "numerics.precision": ("enable_x64",),
    "vines.dissmann": ("select_families", "select_vine"),
    "vines.estimation": ("estimate_vine",),
    "vines.fitting": ("fit_vine",),
    "vines.goodness": ("goodness_of_fit",),
    "vines.vuong": ("vuong_test",),
    "vines.result": ("VineFit",),
    "margins.ranks": ("pseudo_observations",),
    "vines.structure": ("Structure",),
    "vines.vine": ("Vine",),
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULES)  # pyright: ignore[reportUnsupportedDunderAll]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'copulax' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"copulax.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(_MODULES)
