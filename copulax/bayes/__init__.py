"""Bayesian models of clustered copula data: the pure functions beneath their estimators."""

from copulax.bayes.dirichlet.exact import exact_posterior
from copulax.bayes.dirichlet.samplers import collapsed_chain, neal8_chain
from copulax.bayes.dirichlet.tables import GroupingTables
from copulax.bayes.hierarchical.quadrature import quadrature
from copulax.bayes.tables import Tables

__all__ = [
    "GroupingTables",
    "Tables",
    "collapsed_chain",
    "exact_posterior",
    "neal8_chain",
    "quadrature",
]
