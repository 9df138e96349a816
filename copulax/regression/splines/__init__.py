"""Regression splines with free knots."""
