"""Conditional densities from Pólya trees that weight a query's neighbours."""
