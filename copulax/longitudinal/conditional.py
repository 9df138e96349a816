"""The law of one time's error given earlier errors of its block, as pure functions.

In a C-vine, the law of time l given times 1 to h needs only the edges (1, l) to (h, l).
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import logsumexp

from copulax.copulas.menu import Coded, Menu
from copulax.copulas.rotation import Rotated
from copulax.longitudinal.conditioning import (
    History,
    broken_history,
    gaussian_correlation,
    unbroken_history,
)
from copulax.longitudinal.model import VineRegression
from copulax.margins.laws import LAWS
from copulax.numerics import normal
from copulax.numerics.precision import as_float
from copulax.numerics.pytree import Model
from copulax.numerics.quadrature import normal_rule
from copulax.numerics.roots import increasing_root
from copulax.numerics.unit import Logit, interior
from copulax.vines.engine import edge_outputs

# Gauss-Hermite nodes for the moments: for an unbroken history, and for each particle of another.
_NODES, _PARTICLE_NODES = 48, 12


class ConditionalLaw(Model):
    """A law for each of some rows. Methods take one value for each row.

    Attributes:
        history: The rows' earlier times.
        chain: The edges from each tree's root to the predicted time.
        location: The marginal mean.
        scale: The marginal scale.
        df: The margin's degrees of freedom.
        standard_moments: The mean and standard deviation at location 0 and scale 1.
    """

    history: History
    chain: Coded
    location: Array
    scale: Array
    df: Array
    standard_moments: tuple[Array, Array]
    menu: Menu = eqx.field(static=True)
    errors: str = eqx.field(static=True)

    @property
    def mean(self) -> Array:
        return self.location + self.scale * self.standard_moments[0]

    @property
    def sd(self) -> Array:
        return self.scale * self.standard_moments[1]

    def shifted(self, offset: Array, variance: Array) -> "ConditionalLaw":
        """The law moved by `offset`, and stretched about its mean to gain this much variance."""
        scale = self.scale * jnp.sqrt(1 + variance / self.sd**2)
        location = self.mean + offset - scale * self.standard_moments[0]
        return dataclasses.replace(self, location=location, scale=scale)

    def log_prob(self, y: Array) -> Array:
        _, log_copula = self._forward(self._marginal_logit(y))
        log_margin = LAWS[self.errors].log_prob((y - self.location) / self.scale, self.df)
        log_prob = logsumexp(log_copula + self.history.log_weights, axis=1) + log_margin
        return jnp.where(jnp.isinf(y), -jnp.inf, log_prob - jnp.log(self.scale))

    def cdf(self, y: Array) -> Array:
        return jnp.where(jnp.isinf(y), y > 0, Logit(self._mixture_logit(self._marginal_logit(y))).p)

    def icdf(self, q: Array) -> Array:
        level = interior(q)
        if self.history.log_weights.shape[1] == 1:
            logit = self._inverse(level.logit[:, None])[:, 0]
        else:
            start, target = self._marginal_logit(self.mean + self.sd * level.score), level.logit
            logit = increasing_root(lambda logit: self._mixture_logit(logit) - target, start)
        y = self.location + self.scale * LAWS[self.errors].quantile(Logit(logit), self.df)
        return jnp.where(q == 0, -jnp.inf, jnp.where(q == 1, jnp.inf, y))

    def _marginal_logit(self, y: Array) -> Array:
        return LAWS[self.errors].cdf((y - self.location) / self.scale, self.df).logit

    def _mixture_logit(self, logit: Array) -> Array:
        conditional = Logit(self._forward(logit)[0])
        below, above = (
            logsumexp(side + self.history.log_weights, axis=1)
            for side in (conditional.log_p, conditional.log_q)
        )
        return below - above

    def _along_chain(self, step: Callable[..., Any], carry: Any, reverse: bool) -> Any:
        """Apply `step(copula, root, carry)` for each tree, to the rows whose history reaches it."""

        def visit(carry: Any, tree: tuple[Array, Coded, Array]) -> tuple[Any, None]:
            index, copula, root = tree
            reached = (index < self.history.depth)[:, None]

            def advance() -> Any:
                moved = self.menu.switch(copula, lambda rotated: step(rotated, root, carry))
                return jax.tree.map(functools.partial(jnp.where, reached), moved, carry)

            return jax.lax.cond(reached.any(), advance, lambda: carry), None

        trees = (jnp.arange(len(self.history.roots)), self.chain, self.history.roots)
        return jax.lax.scan(visit, carry, trees, reverse=reverse)[0]

    def _forward(self, logit: Array) -> tuple[Array, Array]:
        """Each particle's conditional logit, and its log copula density."""

        def step(copula: Rotated, root: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            log_prob, conditional, _ = edge_outputs(copula, root, carry[0])
            return conditional, carry[1] + log_prob

        zeros = jnp.zeros_like(self.history.log_weights)
        return self._along_chain(step, (logit[:, None] + zeros, zeros), reverse=False)

    def _inverse(self, level: Array) -> Array:
        """Each particle's quantile at levels (..., rows, particles), all as logits."""

        def step(copula: Rotated, root: Array, level: Array) -> Array:
            return copula.inverse(Logit(root), Logit(level)).logit

        return self._along_chain(step, level, reverse=True)

    def _with_moments(self) -> "ConditionalLaw":
        weights = jnp.exp(self.history.log_weights)
        rule = normal_rule(_NODES if weights.shape[1] == 1 else _PARTICLE_NODES)
        nodes, masses = jnp.asarray(np.array(rule), weights.dtype)[..., None, None]
        logits = self._inverse(normal.score_to_logit(nodes) + jnp.zeros_like(weights))
        values, masses = LAWS[self.errors].quantile(Logit(logits), self.df), masses * weights
        mean = jnp.sum(masses * values, axis=(0, 2))
        sd = jnp.sqrt(jnp.sum(masses * (values - mean[:, None]) ** 2, axis=(0, 2)))
        return dataclasses.replace(self, standard_moments=(mean, sd))


def conditional_law(
    model: VineRegression, time: int | Array, residuals: Any, gaps: bool = False
) -> ConditionalLaw:
    """The law of the error at `time`, counted from 0, given each row's earlier errors.

    Args:
        model: Its vine must be a C-vine in time order.
        time: The time to predict. Entries of `residuals` from it on are ignored. It may be traced
            if all times have the same error law.
        residuals: Responses less their marginal means, of shape (rows, times); NaN if unobserved.
        gaps: Whether a NaN may precede an observed time. That costs far more, so it is a choice;
            without it, such a row gives NaN.
    """
    laws = model.margins.errors
    errors = laws[0] if len(set(laws)) == 1 else laws[time]
    return _conditional_law(model, time, as_float(residuals, "residuals"), errors, gaps)


@functools.partial(jax.jit, static_argnums=(3, 4))
def _conditional_law(
    model: VineRegression, time: Array, residuals: Array, errors: str, gaps: bool
) -> ConditionalLaw:
    margins, vine = model.margins, model.vine
    observed = ~jnp.isnan(residuals) & (jnp.arange(vine.dimension) < time)
    logits = jnp.where(observed, margins.transform(jnp.nan_to_num(residuals).T)[1].T, jnp.nan)
    history = (
        broken_history(vine, logits, gaussian_correlation(vine))
        if gaps
        else unbroken_history(vine, logits)
    )

    trees = np.arange(vine.structure.trees)
    first_edges = trees * (2 * vine.dimension - trees - 1) // 2
    chain = jax.tree.map(
        lambda column: column[first_edges + jnp.maximum(time - trees - 1, 0)], vine.copulas
    )
    location = jnp.where(gaps | (history.depth == observed.sum(axis=1)), 0, jnp.nan).astype(
        logits.dtype
    )
    scale = jnp.full_like(location, margins.scale[time])
    law = ConditionalLaw(
        history, chain, location, scale, margins.df[time], (location, scale), vine.menu, errors
    )
    return law._with_moments()
