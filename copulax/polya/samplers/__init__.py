"""Samplers for an unnormalised density on a box. Each works on the unit cube."""
