"""Bayesian models of clustered copula data."""
