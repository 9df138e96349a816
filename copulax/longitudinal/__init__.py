"""Vine regression for periodic longitudinal data, by composite or full likelihood."""
