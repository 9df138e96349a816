"""Univariate error laws and link functions."""
