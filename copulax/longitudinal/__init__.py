"""Vine regression for periodic longitudinal data, by composite likelihood."""
