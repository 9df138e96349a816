"""A user's function as it stands now, in a form that compiled code can be reused for.

`jit` knows a function by its identity. It would miss a change to the data that the function
closes over, and would compile again for a new closure that only holds other data.
"""

import dataclasses
import pickle
from collections.abc import Callable, Iterator
from typing import Any

import equinox as eqx
import jax
from jax.extend.core import Literal


@dataclasses.dataclass(frozen=True)
class _Program:
    """A jaxpr that compares by what it computes."""

    jaxpr: Any = dataclasses.field(compare=False)
    outputs: Any
    text: str
    constants: bytes


class Snapshot(eqx.Module):
    """A function of one array, with the arrays that it closes over as leaves."""

    program: _Program = eqx.field(static=True)
    data: list[Any]

    @classmethod
    def of(cls, function: Callable[[Any], Any], shape: tuple[int, ...], dtype: Any) -> "Snapshot":
        trace = jax.make_jaxpr(lambda x: function(x), return_shape=True)  # New, so never cached.
        closed, outputs = trace(jax.ShapeDtypeStruct(shape, dtype))
        jaxpr, constants = closed.jaxpr, pickle.dumps(list(_constants(closed)))
        program = _Program(jaxpr, jax.tree.structure(outputs), str(jaxpr), constants)
        return cls(program, jax.device_put(list(closed.consts)))

    def __call__(self, x: Any) -> Any:
        return self.program.outputs.unflatten(jax.core.eval_jaxpr(self.program.jaxpr, self.data, x))  # pyright: ignore[reportAttributeAccessIssue]


def _constants(jaxpr: Any) -> Iterator[Any]:
    """The values within a jaxpr, of which its text may show only the shapes."""
    for equation in jaxpr.eqns:
        yield from (v.val for v in equation.invars if isinstance(v, Literal) and v.aval.shape)  # pyright: ignore[reportAttributeAccessIssue]
        for inner in jax.tree.leaves(list(equation.params.values())):
            if hasattr(inner, "eqns"):
                yield from getattr(inner, "consts", ())
                yield from _constants(inner)
