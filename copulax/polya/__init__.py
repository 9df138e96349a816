"""Pólya trees: density estimation, sampling and regression."""

from copulax.polya.builders import posterior_tree, prior_tree
from copulax.polya.tree import PolyaTree

__all__ = [
    "PolyaTree",
    "posterior_tree",
    "prior_tree",
]
