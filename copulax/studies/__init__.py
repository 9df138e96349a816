"""Simulation studies and analyses, run from config files."""
