"""The default estimator: y = m(x) + s(x)·z, where z follows a local tree centred on Student's t."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.numerics.compiling import tuned_jit
from copulax.numerics.precision import is_traced
from copulax.numerics.pytree import Model
from copulax.numerics.threads import cores, on_cores, without_threads
from copulax.polya.regression.laws import StudentLeaves
from copulax.polya.regression.sample import BATCH, Sample, in_batches
from copulax.polya.regression.stages import LEVELS, Location, Scale, Shape, held_out, learn
from copulax.polya.regression.standard import Standardised, Units, standardise

STEPS = 300
_FOLDS, _GROUPS_PER_COVARIATE = 4, 64
_PROBED_ROWS = 512
_LOST_ROWS = 3  # Few residuals fix a scale poorly. Widening by this over n restores the coverage.


class CentredRegression(Model):
    """A fitted conditional law.

    Attributes:
        order: Where each row of the shuffled `data` stood in the sample.
        sizes: The size of each row's held-out residual.
        leaf: The leaf in which that residual falls, once it is divided by its scale.
    """

    data: Standardised
    units: Units
    order: Array
    location: Location
    scale: Scale
    shape: Shape
    sizes: Array
    leaf: Array

    def predict(self, x: Any) -> StudentLeaves:
        """The laws at covariates of shape (m, p)."""
        return _predict(self, self.data.sample.queries(x))

    def held_out_loss(self, groups: np.ndarray) -> float:
        """The sum of the three stages' losses on some rows, were these the sample's groups."""
        shuffled = groups.astype(np.int32).take(self.order, axis=1, mode="clip")
        sample = self.data.sample._replace(groups=shuffled)
        chosen = np.asarray(sample.valid) & (np.arange(len(sample.y)) < _PROBED_ROWS)
        stages = (self.location, None), (self.scale, self.sizes), (self.shape, self.leaf)
        errors, scales, probabilities = (
            np.asarray(held_out(stage, self.data._replace(sample=sample), targets, chosen))[chosen]
            for stage, targets in stages
        )
        losses = np.log(scales / probabilities) + np.asarray(self.sizes)[chosen] / scales
        return float(np.log(np.abs(errors).mean() + 1e-4) + losses.mean())


def fit_centred(
    key: Array, sample: Sample, resolution: Any = 0.0, steps: Any = STEPS
) -> CentredRegression:
    """Learn the location, scale and shape in turn. Works under `jit` and `vmap`.

    Args:
        key: Shuffles the rows, and spreads rounded responses.
        sample: The training data.
        resolution: The unit to which the responses were rounded.
        steps: Adam's steps for the location. The other stages take half as many.
    """
    data, units, order, jitter, folds = _prepare(key, sample, resolution, _folds(sample))

    def cross_fit(kind: Any, targets: Array | None, steps: Any) -> tuple[Any, Array]:
        own, others = zip(*folds, strict=True)
        stages = on_cores(lambda rows: learn(kind, data, targets, rows, steps), others, steps)
        jobs = [(stages[k], hand) for k, rows in enumerate(own) for hand in _dealt(rows)]
        return _combine(stages, on_cores(lambda job: held_out(job[0], data, targets, job[1]), jobs))

    location, errors = cross_fit(Location, None, steps)
    errors += jitter
    sizes = jnp.abs(errors)
    scale, scales = cross_fit(Scale, sizes, steps // 2)
    leaf = _leaves(errors, scales)
    shape = learn(Shape, data, leaf, data.sample.valid, steps // 2)
    return CentredRegression(data, units, order, location, scale, shape, sizes, leaf)


def _dealt(chosen: Array) -> list[Any]:
    """The chosen rows, dealt out among the cores."""
    if without_threads(chosen):
        return [chosen]
    hands = np.arange(len(chosen)) // BATCH % cores()
    return [np.asarray(chosen) & (hands == hand) for hand in range(hands.max() + 1)]


def _folds(sample: Sample) -> int:
    """With few groups, a kernel flatters the rows that tuned it, so other folds must tune it."""
    groups, covariates = len(sample.y), len(sample.x)
    if not is_traced(sample):
        groups, covariates = len(np.unique(sample.groups[0])), np.count_nonzero(np.ptp(sample.x, 1))
    return min(_FOLDS, groups) if groups <= _GROUPS_PER_COVARIATE * (covariates + 1) else 1


@functools.partial(jax.jit, static_argnums=3)
def _prepare(key: Array, sample: Sample, resolution: Array, count: int) -> tuple[Any, ...]:
    keys = jax.random.split(key)
    # Drawn in single precision, so that a key shuffles alike in both.
    place, spot = jax.random.uniform(keys[0], (len(sample.y), 2), np.float32).T
    order = jnp.argsort(place + ~sample.valid)
    data, units = standardise(sample.take(order))
    jitter = ((spot[order] - 0.5) * resolution / units.y_spread).astype(sample.y.dtype)
    valid, folds = data.sample.valid, [(data.sample.valid, data.sample.valid)]
    if count > 1:
        fold = data.sample.folds(keys[1], count)
        folds = [(valid & (fold == k), valid & (fold != k)) for k in range(count)]
    return data, units, order, jitter, folds


@jax.jit
def _combine(stages: list[Any], values: list[Array]) -> tuple[Any, Any]:
    return jax.tree.map(lambda *each: sum(each) / len(each), *stages), sum(values)


@jax.jit
def _leaves(errors: Array, scales: Array) -> Array:
    edges = StudentLeaves.host_quantile(np.arange(1, 2**LEVELS) / 2**LEVELS).astype(errors.dtype)
    return jnp.searchsorted(edges, errors / jnp.where(scales > 0, scales, 1), side="right")


@tuned_jit()
def _predict(model: CentredRegression, x: Array) -> StudentLeaves:
    data, units, sample = model.data, model.units, model.data.sample

    def laws(queries: Array) -> StudentLeaves:
        near = lambda stage: data.near(stage.kernel, queries)  # noqa: E731
        rest = model.location.estimate(near(model.location), data, queries)[0]
        scale = model.scale.estimate(near(model.scale), sample, model.sizes)
        scale *= 1 + _LOST_ROWS / sample.size.astype(scale.dtype)
        shape = model.shape.estimate(near(model.shape), model.leaf)
        return StudentLeaves.of(units.response(queries, rest), units.y_spread * scale, shape, False)

    return in_batches(laws, units.covariates(x))
