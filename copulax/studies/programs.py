"""Compiling a function of one replicate for a batch of them, on one device or several."""

import collections
import functools
import hashlib
import threading
from concurrent.futures import Executor, Future
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from copulax.numerics.compiling import ONE_CORE

_KEPT = 32  # Each program holds memory maps, of which a process has a limited number.


class Layout(NamedTuple):
    """How a batch lies: `size` replicates on each device, under `vmap` or one after another."""

    devices: tuple[Any, ...]
    size: int
    side_by_side: bool


class Program(NamedTuple):
    """`compiled` takes a function's arrays, each device's count of replicates, and the batch."""

    compiled: Future[Any]
    shapes: Any


class Programs:
    """Functions that differ only in the values of their arrays get the same program."""

    def __init__(self) -> None:
        self._kept: collections.OrderedDict[Any, Program] = collections.OrderedDict()
        self._lock = threading.Lock()

    def get(self, function: Any, layout: Layout, batch: Any, compiler: Executor) -> Program:
        arrays, static = eqx.partition(function, eqx.is_array)
        key = layout, _form(function), _form(jax.tree.map(lambda a: (a.shape, a.dtype), batch))
        with self._lock:
            if key not in self._kept:
                lowered = _lower(static, layout, arrays, batch)
                options = ONE_CORE if layout.devices[0].platform == "cpu" else None
                self._kept[key] = Program(
                    compiler.submit(lowered.compile, options), lowered.out_info
                )
                if len(self._kept) > _KEPT:
                    self._kept.popitem(last=False)
            self._kept.move_to_end(key)
            return self._kept[key]


def _form(tree: Any) -> Any:
    """All of a pytree but its arrays' values, as a key."""

    def form(leaf: Any) -> Any:
        if eqx.is_array(leaf):
            return leaf.shape, leaf.dtype
        return type(leaf), leaf if leaf.__hash__ else object()  # With its type, since True == 1.

    leaves, structure = jax.tree.flatten(tree)
    return structure, tuple(map(form, leaves))


def _lower(static: Any, layout: Layout, arrays: Any, batch: Any) -> Any:
    @jax.jit
    def one(arrays: Any, row: Any) -> Any:
        return eqx.combine(arrays, static)(*row)

    def side_by_side(arrays: Any, _: Any, batch: Any) -> Any:
        return jax.vmap(functools.partial(one, arrays))(batch)

    def in_turn(arrays: Any, count: Any, batch: Any) -> Any:
        """The count is an argument, so a replicate meets the same code in a chunk of any size."""

        def row(place: Any) -> Any:
            return jax.tree.map(lambda leaf: leaf[place], batch)

        # Carrying the row copies it out. Otherwise XLA fuses its indexing into inner loops.
        def step(place: Any, carry: Any) -> Any:
            own, results = carry
            found = one(arrays, own)
            results = jax.tree.map(lambda whole, new: whole.at[place].set(new), results, found)
            return row(jnp.minimum(place + 1, layout.size - 1)), results

        shapes = one.eval_shape(arrays, row(0))
        empty = jax.tree.map(lambda own: jnp.zeros((layout.size, *own.shape), own.dtype), shapes)
        return jax.lax.fori_loop(0, count[0], step, (row(0), empty))[1]

    function = side_by_side if layout.side_by_side else in_turn
    mesh, split = Mesh(np.array(layout.devices), ("replicates",)), PartitionSpec("replicates")
    specs = (PartitionSpec(), split, split)
    if len(layout.devices) > 1:
        function = jax.shard_map(
            function, mesh=mesh, in_specs=specs, out_specs=split, check_vma=False
        )
    shardings = tuple(NamedSharding(mesh, spec) for spec in specs)
    jitted = jax.jit(function, in_shardings=shardings, out_shardings=shardings[-1])
    return jitted.lower(arrays, np.zeros(len(layout.devices), np.int32), batch)


def fingerprint(functions: Any, seen: dict[Any, bytes]) -> str:
    """A checksum of what a simulator and its fits compute, under one release of JAX.

    It follows them into whatever they import or close over. `seen` saves tracing a form twice.
    """
    arrays, static = eqx.partition(functions, eqx.is_array)

    def whole(arrays: Any, key: Any) -> Any:
        simulate, *fits = eqx.combine(arrays, static)
        data = simulate(key)
        return [fit(key, data) for fit in fits]

    if (form := _form(functions)) not in seen:
        traced = jax.jit(whole).trace(arrays, jax.random.key(0))
        text = traced.lower(lowering_platforms=("cpu",)).as_text()
        seen[form] = hashlib.sha256(text.encode()).digest()
    values = (np.asarray(array).tobytes() for array in jax.tree.leaves(arrays))
    return hashlib.sha256(b"".join([seen[form], *values])).hexdigest()
