"""A block beside the earlier responses that it depends on.

With copulas between blocks in T trees, a block depends on T earlier responses only. The full
likelihood is therefore a product over rows of f(window) / f(earlier responses). Its cost is linear
in the number of blocks, and its rows' scores can be clustered as the composite likelihood's are.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.copulas.pair import PairCopula
from copulax.longitudinal.blocks import TiedVine
from copulax.longitudinal.panel import Panel
from copulax.vines import engine
from copulax.vines.vine import Vine


def window_sizes(times: int, trees: int) -> tuple[int, ...]:
    """How many times of each block, oldest first, the window of this many trees holds."""
    whole, rest = divmod(trees, times)
    return (rest,) * (rest > 0) + (times,) * (whole + 1)


class Window(NamedTuple):
    """The windows of a panel's rows.

    Attributes:
        sizes: From `window_sizes`.
        rows: For each earlier block, oldest first, the row that holds it, or -1.
    """

    sizes: tuple[int, ...]
    rows: tuple[Array, ...]

    @classmethod
    def of(cls, panel: Panel, trees: int) -> "Window":
        sizes, rows = window_sizes(panel.y.shape[1], trees), []
        for _ in sizes[1:]:
            previous = jnp.asarray(panel.linked().previous)
            rows.insert(0, jnp.where(rows[0] < 0, -1, previous[rows[0]]) if rows else previous)
        return cls(sizes, tuple(rows))

    def gather(self, values: Array, fill: float) -> Array:
        """Values (times, rows), below those of each row's earlier responses."""
        earlier = [
            jnp.where(rows < 0, fill, values[:size, rows])
            for size, rows in zip(self.sizes, self.rows, strict=False)
        ]
        return jnp.concatenate([*earlier, values])

    def scores(
        self, within: Vine, between: Sequence[PairCopula], logits: Array, observed: Array
    ) -> engine.Scores:
        """Each row's log copula density given its earlier responses, and its derivatives."""
        logits, observed, past = self.gather(logits, 0), self.gather(observed, False), len(between)
        joint = TiedVine.of(self.sizes, within, between).scores(logits, observed)
        if past < 2:
            return joint
        given = TiedVine.of(self.sizes[:-1], within, between).scores(logits[:past], observed[:past])
        return engine.Scores(
            joint.log_prob - given.log_prob,
            joint.by_logit.at[:past].add(-given.by_logit),
            joint.by_params - given.by_params,
        )

    def pull_back(self, by_logit: Array, slopes: Array, times: np.ndarray) -> Array:
        """From derivatives in the window's logits to those in the margins' parameters.

        `slopes` (parameters, rows) are the logits' derivatives, and `times` each parameter's time.
        """
        start = sum(self.sizes[:-1])
        total = slopes * by_logit[start:][times]
        for size, rows in zip(self.sizes[-2::-1], self.rows[::-1], strict=True):
            start -= size
            block = jnp.pad(by_logit[start : start + size], ((0, self.sizes[-1] - size), (0, 0)))
            total += jnp.where(rows < 0, 0, slopes[:, rows] * block[times])
        return total
