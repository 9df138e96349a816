"""Regular vines: structure, evaluation and family selection."""
