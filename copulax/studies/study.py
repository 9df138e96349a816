"""What a simulation study is: one way to simulate data, and several things to compute from them.

A study's functions must be pure, as they are run under `jit` and `vmap`.
"""

import dataclasses
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.errors import InputError, check_choice
from copulax.studies.outline import Outline


class Estimate(NamedTuple):
    """A method's result on one data set, with parameters in the order of the study's `truth`."""

    value: Any
    standard_error: Any = None
    converged: Array | bool = True


class Replicate(NamedTuple):
    """One data set, the key that its fits get, and each method's result."""

    data: Any
    key: Array
    results: dict[str, Any]


def replicate_keys(seed: int | Array, index: int | Array) -> Array:
    """The keys of one replicate, for simulating and for fitting. Nothing else affects them."""
    return jax.random.split(jax.random.fold_in(jax.random.key(seed), index))


@dataclasses.dataclass(frozen=True)
class Study:
    """A study of estimators.

    After its own arguments, each function may name any of a condition's settings.

    Attributes:
        simulate: Maps a random key to a data set, which is any pytree of arrays.
        methods: By name, functions from a random key and a data set to an `Estimate`.
        truth: By name, the true value of each parameter; or a function of settings that gives them.
        side_by_side: Whether an accelerator may `vmap` the methods over replicates.
    """

    simulate: Callable[..., Any]
    methods: Mapping[str, Callable[..., Estimate]]
    truth: Any
    side_by_side: bool = True

    def at(self, **settings: Any) -> Self:
        """The study under these settings. Floats and lists of them are traced; others are not."""
        binder = _Binder(settings)
        bound = dataclasses.replace(
            self,
            simulate=binder.bind(self.simulate, 1),
            methods={name: binder.bind(fit, 2) for name, fit in self.methods.items()},
            truth=binder.bind(self.truth, 0)() if callable(self.truth) else self.truth,
        )
        binder.check_all_used()
        return bound

    def replicate(self, seed: int, index: int) -> Replicate:
        """One replicate alone, without `jit`, so that breakpoints and prints work."""
        return _replicate(self, seed, index)

    @property
    def outline(self) -> Outline:
        if not (self.methods and self.truth and isinstance(self.truth, Mapping)):
            raise InputError("A study needs methods, and a truth such as {'theta': 2.0}.")
        truth = {str(name): float(value) for name, value in self.truth.items()}
        return Outline.of({"method": self.methods, "parameter": truth}, truth)

    def columns(self, method: str, estimate: Any) -> dict[str, Array]:
        """One method's figures for one data set, each a vector over the parameters."""
        count = len(self.truth)
        if not isinstance(estimate, Estimate):
            raise InputError(f"Method {method!r} must return an Estimate.")
        value, se = jnp.asarray(estimate.value).ravel(), estimate.standard_error
        se = jnp.full(count, jnp.nan) if se is None else jnp.asarray(se).ravel()
        if not len(value) == len(se) == count:
            raise InputError(
                f"Method {method!r} must return {count} estimates and standard errors."
            )
        converged = jnp.broadcast_to(jnp.asarray(estimate.converged, bool), count)
        return {"estimate": value, "se": se, "converged": converged}


@dataclasses.dataclass(frozen=True)
class ScoreStudy:
    """A study that averages scores, such as errors of prediction.

    Attributes:
        simulate: As in `Study`.
        score: Maps a random key and a data set to an array of scores, with NaN for a failure; or to
            several such arrays by name, which become columns.
        axes: By name, the labels along each axis of that array.
        side_by_side: As in `Study`. Turn it off where the data choose a `switch`'s branch, since
            `vmap` would then evaluate every branch.
    """

    simulate: Callable[..., Any]
    score: Callable[..., Any]
    axes: Mapping[str, Sequence[str]]
    side_by_side: bool = True

    def at(self, **settings: Any) -> Self:
        """As in `Study`."""
        binder = _Binder(settings)
        simulate, score = binder.bind(self.simulate, 1), binder.bind(self.score, 2)
        binder.check_all_used()
        return dataclasses.replace(self, simulate=simulate, score=score)

    def replicate(self, seed: int, index: int) -> Replicate:
        """As in `Study`."""
        return _replicate(self, seed, index)

    @property
    def methods(self) -> Mapping[str, Callable[..., Any]]:
        return {"score": self.score}

    @property
    def outline(self) -> Outline:
        return Outline.of(self.axes)

    def columns(self, _: str, scores: Any) -> dict[str, Array]:
        """The scores of one data set, each as a vector."""
        shape = tuple(map(len, self.axes.values()))
        columns = scores if isinstance(scores, Mapping) else {"value": scores}
        columns = {name: jnp.asarray(values) for name, values in columns.items()}
        for found in {values.shape for values in columns.values()} - {shape}:
            raise InputError(f"The scores must have shape {shape}, but have {found}.")
        return {name: values.ravel() for name, values in columns.items()}


def _replicate(study: Study | ScoreStudy, seed: int, index: int) -> Replicate:
    data_key, key = replicate_keys(seed, index)
    data = study.simulate(data_key)
    return Replicate(data, key, {name: fit(key, data) for name, fit in study.methods.items()})


class _Binder:
    """Hands each function the settings that it names."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings, self.named = {k: _traceable(v) for k, v in settings.items()}, set()

    def bind(self, function: Callable[..., Any], own: int) -> Callable[..., Any]:
        parameters = list(inspect.signature(function).parameters.values())[own:]
        names = {p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
        for p in parameters:
            if p.name in names - self.settings.keys() and p.default is p.empty:
                name = getattr(function, "__name__", "A function")
                raise InputError(f"{name} needs {p.name!r}. Add it to the settings or the grid.")
        if any(p.kind == p.VAR_KEYWORD for p in parameters):
            names |= self.settings.keys()
        self.named |= names
        return eqx.Partial(function, **{k: v for k, v in self.settings.items() if k in names})

    def check_all_used(self) -> None:
        for name in self.settings:
            check_choice("setting", name, sorted(self.named))


def _traceable(value: Any) -> Any:
    """Floats as arrays, which are arguments of a compiled program and not part of it."""
    kinds = {type(leaf) for leaf in jax.tree.leaves(value)}
    if isinstance(value, Mapping):
        return {name: _traceable(each) for name, each in value.items()}
    if float not in kinds or not kinds <= {int, float}:
        return value
    try:
        return np.asarray(value, jnp.result_type(float))
    except ValueError:  # A ragged list.
        return [_traceable(each) for each in value]
