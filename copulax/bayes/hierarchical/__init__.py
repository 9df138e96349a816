"""The Bayesian hierarchical copula model, BHCM."""
