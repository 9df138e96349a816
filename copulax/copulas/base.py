"""What every copula has in common."""

from copulax.numerics.pytree import Model


class Copula(Model):
    """A distribution on the unit cube with uniform margins."""
