"""Pair copulas: families, rotation, fitting and selection."""
