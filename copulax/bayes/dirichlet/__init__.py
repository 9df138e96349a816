"""The Dirichlet process model that groups copulas, M-DPM-CM."""
