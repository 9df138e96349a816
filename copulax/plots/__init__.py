"""Figures of copulas, vines and data."""
