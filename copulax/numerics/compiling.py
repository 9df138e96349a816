"""Kinds of `jit`, and the options that get the most from a CPU's compiler."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax

from copulax.numerics.precision import is_traced
from copulax.numerics.threads import without_threads

R = TypeVar("R")
_WIDE = {"xla_cpu_prefer_vector_width": 512}
# Do not split short loops among threads that are busy already.
ONE_CORE = _WIDE | {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
# The older emitters compile in little over half the time, but vectorise less. JAX 0.12 lacks them.
_HASTY = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}


def host_jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jit` with a static first argument, for a call that has one core. No `jit` may call it."""
    return jax.jit(function, static_argnums=0, compiler_options=ONE_CORE)


def tuned_jit(
    static_argnums: int | tuple[int, ...] = (), one_core: bool = False, hasty_below: int = 0
) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """`jit`, with options for a CPU's compiler when it is outermost; JAX refuses them elsewhere.

    Args:
        static_argnums: As for `jit`.
        one_core: Whether other threads keep the other cores busy.
        hasty_below: If every array is smaller, compile time matters more than run time.
    """

    def decorate(function: Callable[..., R]) -> Callable[..., R]:
        options = ONE_CORE if one_core else _WIDE
        nested, careful, hasty = (
            jax.jit(function, static_argnums=static_argnums, compiler_options=own)
            for own in (None, options, options | _HASTY)
        )

        @functools.wraps(function)
        def call(*args: Any, **keywords: Any) -> Any:
            leaves = jax.tree.leaves((args, keywords))
            if without_threads(leaves):
                return nested(*args, **keywords)
            small = all(getattr(leaf, "size", 0) < hasty_below for leaf in leaves)
            return (hasty if small else careful)(*args, **keywords)

        return call

    return decorate


def jit_if_traced(function: Callable[..., R]) -> Callable[..., R]:
    """For a function that loops on the host if it can, and otherwise by `lax`.

    Under an eager `vmap`, a bare `lax` loop would compile again at every call.
    """
    compiled = jax.jit(function)

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        return (compiled if is_traced(args) else function)(*args)

    return call
