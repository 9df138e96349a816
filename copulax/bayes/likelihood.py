"""Each cluster on its own, from its rows: maximum likelihood, and pointwise likelihoods."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.bayes.kinds import Kind
from copulax.bayes.sums import with_gaps
from copulax.copulas.families import FAMILIES
from copulax.copulas.likelihood import gaussian_tau, score_correlation
from copulax.copulas.rotation import tau_sign
from copulax.numerics.arguments import members
from copulax.numerics.derivatives import summed_jacobian, value_and_slopes
from copulax.numerics.information import nudges
from copulax.numerics.optimise import Status, maximise
from copulax.numerics.precision import is_traced
from copulax.numerics.threads import each
from copulax.numerics.unit import Logit


class Estimate(NamedTuple):
    """Maximum likelihood fits, padded with NaN to one number of parameters.

    Attributes:
        covariance: The inverse observed information; NaN if the maximum lies on a bound.
    """

    params: Array
    covariance: Array
    tau: Array
    tau_se: Array
    log_likelihood: Array
    converged: Array


def by_cluster(
    function: Callable[..., Any], kinds: Sequence[Kind], logits: Sequence[Any], extra: Any = ()
) -> Any:
    """Stack `function(kind, logits (d, n), the cluster's entry of extra)` over the clusters."""
    traced = is_traced(logits, extra)
    xp = jnp if traced else np
    # Eagerly, few padded sizes mean few compilations.
    sizes = [len(x) if traced else 4 ** max((len(x).bit_length() + 1) // 2, 4) for x in logits]
    groups, parts = members(zip(kinds, sizes, strict=True)), []
    for (kind, size), places in groups.items():
        rows = xp.stack([with_gaps(logits[j], size).T for j in places])
        own = jax.tree.map(lambda leaf, places=places: leaf[np.array(places)], extra)
        parts.append(each(lambda args, kind=kind: function(kind, *args), (rows, own)))
    order = np.argsort(np.concatenate(list(groups.values())))
    return jax.tree.map(lambda *leaves: xp.concatenate(leaves)[order], *parts)


def estimate(kinds: Sequence[Kind], logits: Sequence[Any]) -> Estimate:
    """Fit each cluster's logits (n, d) alone. It works under `jit` and `vmap`."""
    width = max(len(kind.parameters) for kind in kinds)
    return by_cluster(functools.partial(_estimate, width), kinds, logits)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _estimate(width: int, kind: Kind, logits: Array, _: Any) -> Estimate:
    def scores(params: Array) -> tuple[Array, Array]:
        values, slopes = value_and_slopes(lambda *at: kind.log_density(at, logits), tuple(params))
        return values, jnp.stack(slopes)

    dtype, weights = logits.dtype, jnp.ones_like(logits[0])
    first, second = Logit(jnp.nan_to_num(logits[:2])).score
    tau = tau_sign(kind.rotation) * gaussian_tau(score_correlation(first, second, weights))
    lower, upper = jnp.array([parameter.bounds for parameter in kind.parameters], dtype).T
    starts = jnp.array(FAMILIES[kind.family].starts(tau), dtype)
    found = jax.lax.map(lambda start: maximise(scores, start, lower, upper, weights), starts)
    best = jax.tree.map(lambda leaf: leaf[jnp.argmax(found.log_likelihood)], found)

    steps = nudges(best.params, best.information**-0.5, upper)
    hessian = summed_jacobian(lambda params: scores(params)[1], best.params, steps)[1]
    inside = jnp.all((best.params > lower) & (best.params < upper))
    covariance = jnp.where(inside, jnp.linalg.inv(-(hessian + hessian.T) / 2), jnp.nan)
    tau, slopes = value_and_slopes(lambda *at: kind.tau(at), tuple(best.params))
    tau_se = jnp.sum(covariance * jnp.outer(jnp.stack(slopes), jnp.stack(slopes))) ** 0.5
    params, covariance = (
        jnp.pad(values, (0, width - len(values)), constant_values=jnp.nan)
        for values in (best.params, covariance)
    )
    converged = best.status == Status.CONVERGED
    return Estimate(params, covariance, tau, tau_se, best.log_likelihood, converged)


def pointwise(kind: Kind, params: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """The log density (draws, n) of one cluster's logits (n, d) at parameters (draws, p)."""
    blocks = with_gaps(logits, max(-(-len(logits) // 128), 1) * 128).reshape(
        -1, 128, kind.dimension
    )
    values = each(functools.partial(_pointwise, kind, params), blocks)
    return np.concatenate(values, axis=1)[:, : len(logits)]


@functools.partial(jax.jit, static_argnums=0)
def _pointwise(kind: Kind, params: Array, logits: Array) -> Array:
    return jax.vmap(lambda at: kind.log_density(tuple(at), logits.T))(params)
