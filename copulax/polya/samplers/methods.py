"""One call for every sampler, which hands back no failure that it can detect."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.errors import ConvergenceError, InputError, check_choice
from copulax.numerics.precision import is_traced
from copulax.polya.box import check_count
from copulax.polya.samplers.coverage import look_for_lost_mass
from copulax.polya.samplers.importance import importance_sample
from copulax.polya.samplers.line import CHAINS, line_sample
from copulax.polya.samplers.run import MAX_PARETO_K, MAX_RHAT, MIN_ESS, Run, pool
from copulax.polya.samplers.target import Target
from copulax.polya.samplers.thesis import ptmc_chain, ptmc_sample

_THESIS = {
    "ptmc": functools.partial(ptmc_sample, marginals=False),
    "ptmc-marginals": functools.partial(ptmc_sample, marginals=True),
    "approximate-gibbs": functools.partial(ptmc_chain, lines=False),
    "approximate-lines": functools.partial(ptmc_chain, lines=True),
}
_CORES = {"importance": importance_sample, "line": line_sample} | _THESIS
_EFFORTS = (1, 3, 10)  # Multiples of `thin` with which the chains try again.


def sample(
    key: Array,
    log_density: Callable[..., Any],
    lower: Any = None,
    upper: Any = None,
    *,
    method: str = "auto",
    replicates: int = 1,
    args: tuple[Any, ...] = (),
    kwargs: dict[str, Any] | None = None,
    **options: Any,
) -> Run:
    """Sample from an unnormalised density on a box, or from a NumPyro model's posterior.

    Under `jit` or `vmap` nothing can raise or fall back, so a run whose diagnostics fail has NaN
    weights and evidence.

    Args:
        key: A random key.
        log_density: A JAX function of one point, -∞ where there is no mass. Without a box, a
            NumPyro model.
        lower: The box's lower corner. A point has its shape.
        upper: The upper corner.
        method: "auto" is "importance", and then "line" if that fails or `start` is given. The
            thesis's Algorithms 5.1 to 5.4 are "ptmc", "ptmc-marginals", "approximate-gibbs" and
            "approximate-lines".
        replicates: Independent runs to pool, whose spread gives error bars.
        args: The NumPyro model's arguments.
        kwargs: Its keyword arguments.
        **options: Those of `importance_sample`, `line_sample`, `ptmc_sample` or `ptmc_chain`.

    Raises:
        InputError: if the log density is NaN or +∞ somewhere, or -∞ everywhere.
        ConvergenceError: if the diagnostics fail. The thesis's methods only report theirs.
    """
    check_choice("method", method, ["auto", *_CORES])
    check_count("replicates", replicates, 1, 1000)
    known = _options("importance") + _options("line") if method == "auto" else _options(method)
    for option in options:
        check_choice(f"option of {method!r}", option, known)
    if lower is None and upper is None:
        from copulax.polya.samplers.models import ModelDensity

        if "start" in options:
            raise InputError("start needs a log density on a box.")
        model = ModelDensity.of(log_density, args, kwargs)
        run = sample(key, model, *model.corners, method=method, replicates=replicates, **options)
        return model.constrain(run)
    if lower is None or upper is None or args or kwargs:
        raise InputError("A log density takes lower and upper, and a NumPyro model takes args.")
    job = _Job(Target.of(log_density, lower, upper), replicates, options)
    if method in _THESIS:
        return _with_mass(job.run(method, key))
    if method == "line" or options.get("start") is not None:
        return _converged_chains(key, job)
    return _importance_first(key, job, fall_back=method == "auto")


class _Job(NamedTuple):
    target: Target
    replicates: int
    options: dict[str, Any]

    def run(self, method: str, key: Array, **changes: Any) -> Run:
        options = {n: v for n, v in self.options.items() if n in _options(method)} | changes

        def one(key: Array) -> Run:
            return _CORES[method](key, self.target.log_density, *self.target.box, **options)

        if self.replicates == 1:
            run = one(key)
        elif is_traced(keys := jax.random.split(key, self.replicates)):
            run = pool(jax.vmap(one)(keys))
        else:  # One at a time, which reuses the stages that are compiled already.
            run = pool(jax.tree.map(lambda *parts: jnp.stack(parts), *map(one, keys)))
        if not is_traced(run):
            for row in np.flatnonzero(np.isnan(run.weights))[:1]:
                raise InputError(
                    f"log_density is NaN or +∞ at {run.points[row]}. Return -∞ where the density "
                    "is zero, with jnp.where, or keep such points out of the box."
                )
        return run


@functools.cache
def _options(method: str) -> list[str]:
    """A method's keyword options, apart from those that its name fixes."""
    parameters = inspect.signature(_CORES[method]).parameters.values()
    fixed = getattr(_CORES[method], "keywords", ())
    return [p.name for p in parameters if p.kind is p.KEYWORD_ONLY and p.name not in fixed]


def _importance_first(key: Array, job: _Job, fall_back: bool) -> Run:
    run = job.run("importance", key)
    if is_traced(run):
        return _void_unless(run.reliable, run)
    chain_key = jax.random.fold_in(key, 3)
    if run.reliable:
        if not run.adapted:
            return run
        start, evaluations = look_for_lost_mass(key, job.target, run)
        run = dataclasses.replace(run, evaluations=int(run.evaluations) + evaluations)
        if start is None:
            return run
        cause = "a search found mass that it had missed"
    else:
        start = run.resample(chain_key, 16) if run.ess > 0 else None
        cause = (
            f"its ESS is {run.ess:.0f} (at least {MIN_ESS} is needed), Pareto k {run.pareto_k:.2f} "
            f"(at most {MAX_PARETO_K}) and β {run.beta:.2g} (1)"
        )
    if not fall_back:
        _with_mass(run)
        raise ConvergenceError(
            f"Importance sampling failed: {cause}. Raise evaluations, tighten the box, or use "
            'method="line".'
        )
    chains = _converged_chains(chain_key, job._replace(options=job.options | {"start": start}))
    return dataclasses.replace(chains, evaluations=chains.evaluations + int(run.evaluations))


def _converged_chains(key: Array, job: _Job) -> Run:
    start, spent, efforts = job.options.get("start"), 0, list(_EFFORTS)
    while True:
        effort, (key, used) = efforts.pop(0), jax.random.split(key)
        thin = effort * job.options.get("thin", 1)
        run = _with_mass(job.run("line", used, thin=thin, start=start))
        spent += run.evaluations
        if is_traced(run):
            verdict = jax.ShapeDtypeStruct((), bool)
            passes = jax.pure_callback(
                lambda run: run.reliable, verdict, run, vmap_method="sequential"
            )
            return _void_unless(passes, run)
        if run.reliable:
            return dataclasses.replace(run, evaluations=spent)
        if not efforts:
            raise ConvergenceError(
                f"The line sampler's chains disagree at thin={thin}: R-hat is {run.rhat:.2f} (at "
                f"most {MAX_RHAT} is needed) and ESS {run.ess:.0f} (at least {MIN_ESS}). Raise "
                "thin or tighten the box. For a smooth density with one mode, use NumPyro's NUTS."
            )
        # The next survey then maps the modes that only the lines have found.
        start = run.points[:: len(run.points) // CHAINS]


def _void_unless(passes: Array, run: Run) -> Run:
    void = lambda values: jnp.where(passes, values, jnp.nan)  # noqa: E731
    weights, log_evidence = jax.tree.map(void, (run.weights, run.log_evidence))
    return dataclasses.replace(run, weights=weights, log_evidence=log_evidence)


def _with_mass(run: Run) -> Run:
    if not is_traced(run) and not run.weights.any():
        raise InputError(
            "The density is zero at every point that was tried. Check the box and the data, or "
            "give a point with some mass as start."
        )
    return run
