"""Elliptical and Archimedean copulas in any dimension."""
