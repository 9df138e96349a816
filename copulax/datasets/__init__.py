"""The thesis's data sets, read from their makers' own files. None ships with copulax.

Each frame's `attrs` hold its `credit` and `licence`.
"""

from copulax.datasets.temperatures import canadian_temperatures, ontario_temperatures
from copulax.datasets.uci import power_plant, vertebral_column

__all__ = ["canadian_temperatures", "ontario_temperatures", "power_plant", "vertebral_column"]
