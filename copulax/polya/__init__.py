"""Pólya trees: density estimation, sampling and regression."""

from copulax.polya.builders import posterior_tree, prior_tree
from copulax.polya.density import TreeDensity
from copulax.polya.density_fitting import fit_density
from copulax.polya.regression.centred import fit_centred
from copulax.polya.regression.fitting import regress
from copulax.polya.regression.sample import Sample
from copulax.polya.regression.windows import fit_windows
from copulax.polya.samplers.importance import importance_sample
from copulax.polya.samplers.line import line_sample
from copulax.polya.samplers.methods import sample
from copulax.polya.samplers.run import Run
from copulax.polya.samplers.thesis import ptmc_chain, ptmc_sample
from copulax.polya.tree import PolyaTree

__all__ = [
    "PolyaTree",
    "Run",
    "Sample",
    "TreeDensity",
    "fit_centred",
    "fit_density",
    "fit_windows",
    "importance_sample",
    "line_sample",
    "posterior_tree",
    "prior_tree",
    "ptmc_chain",
    "ptmc_sample",
    "regress",
    "sample",
]
