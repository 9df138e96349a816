"""Pólya trees: density estimation, sampling and regression."""

from copulax.polya.builders import posterior_tree, prior_tree
from copulax.polya.regression.centred import fit_centred
from copulax.polya.regression.fitting import regress
from copulax.polya.regression.sample import Sample
from copulax.polya.regression.windows import fit_windows
from copulax.polya.tree import PolyaTree

__all__ = [
    "PolyaTree",
    "Sample",
    "fit_centred",
    "fit_windows",
    "posterior_tree",
    "prior_tree",
    "regress",
]
