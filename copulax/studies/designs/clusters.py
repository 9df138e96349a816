"""The simulated clusters of sections 3.5 and 4.4 of the thesis, for the Bayesian studies."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, model_validator

from copulax.studies.designs.copulas import Copula
from copulax.studies.simulation import SimulationDesign

if TYPE_CHECKING:
    from jax import Array

    from copulax.copulas.pair import PairCopula
    from copulax.vines.vine import Vine

MAX_CLUSTERS, MAX_ROWS = 500, 5_000_000
Size = Annotated[int, Field(ge=1)]


class ClusterDesign(SimulationDesign):
    copulas: list[Copula] = []
    families: list[str] = []
    taus: list[float] = []
    rows: Size | list[Size]
    link: Copula | None = None
    level: float = Field(0.95, gt=0, lt=1)

    @property
    def sizes(self) -> list[int]:
        count = len(self.copulas) or len(self.families) * len(self.taus)
        return [self.rows] * count if isinstance(self.rows, int) else self.rows

    @model_validator(mode="after")
    def _check_clusters(self) -> Self:
        if self.is_template:
            return self
        crossed = len(self.families) * len(self.taus)
        if bool(self.copulas) == bool(crossed):
            raise ValueError("Give the clusters by `copulas`, or else by `families` and `taus`.")
        if len(self.sizes) != len(self.copulas) + crossed:
            raise ValueError(f"rows must be one number, or {len(self.copulas) + crossed} of them.")
        if not 2 <= len(self.sizes) <= MAX_CLUSTERS or len(self.sizes) * max(self.sizes) > MAX_ROWS:
            raise ValueError(
                f"There may be 2 to {MAX_CLUSTERS} clusters, and {MAX_ROWS} rows in all."
            )
        return self

    def truths(self) -> list["PairCopula"]:
        """Each cluster's copula."""
        from copulax.bayes.kinds import Kind
        from copulax.copulas.pair import pair_from_tau

        given = [copula.build(f"copulas.{k}") for k, copula in enumerate(self.copulas)]
        kinds = map(Kind.of, self.families)
        return given or [pair_from_tau(k.family, t, k.rotation) for k in kinds for t in self.taus]

    def simulator(self) -> Callable[["Array"], list["Array"]]:
        """Gives each cluster's logits. A row runs through all clusters, as a Markov chain."""
        import equinox as eqx

        import copulax as cx

        link = self.link.build("link") if self.link else cx.pair("independence")
        chain = [copula for own in self.truths() for copula in (link, own)][1:]
        vine = cx.Vine.from_pairs(cx.Structure.dvine(len(chain) + 1, trees=1), chain)
        return eqx.Partial(_simulate, vine, self.sizes)


def _simulate(vine: "Vine", sizes: list[int], key: "Array") -> list["Array"]:
    from copulax.numerics.unit import gappy_logits

    logits = gappy_logits(vine.sample(key, max(sizes)))
    return [logits[:size, 2 * j : 2 * j + 2] for j, size in enumerate(sizes)]
