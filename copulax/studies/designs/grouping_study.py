"""The Dirichlet process model beside selection by AIC, as in section 4.4 of the thesis."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from copulax.errors import InputError
from copulax.studies.design import Section
from copulax.studies.designs.clusters import ClusterDesign

if TYPE_CHECKING:
    import pandas as pd

    from copulax.bayes.dirichlet.engines import Engine
    from copulax.studies.study import ScoreStudy


class Prior(Section):
    concentration: tuple[float, float] = (1.0, 1.0)
    base: Literal["tau", "native"] = "tau"
    hyperprior: float = 0.0


class Grouping(Section):
    """Arguments of `group_copulas`."""

    candidates: list[str] | None = None
    method: Literal["exact", "collapsed", "neal8"] | None = None
    prior: Prior | None = None
    draws: int = Field(4000, ge=100, le=1_000_000)

    def arguments(self) -> dict[str, Any]:
        from copulax.bayes.dirichlet.prior import GroupingPrior

        prior = self.prior and GroupingPrior(**dict(self.prior))
        return {"method": self.method, "prior": prior, "draws": self.draws}


class GroupingStudy(ClusterDesign, Grouping):
    def study(self) -> "ScoreStudy":
        from statistics import NormalDist

        import equinox as eqx
        import jax.numpy as jnp
        import numpy as np

        from copulax.bayes.dirichlet.fitting import checked_engine
        from copulax.bayes.dirichlet.partitions import compare_partitions, in_order
        from copulax.bayes.dirichlet.tables import GroupingTables
        from copulax.bayes.kinds import Kind
        from copulax.studies.study import ScoreStudy

        copulas, reach = self.truths(), NormalDist().inv_cdf((1 + self.level) / 2)
        engine = checked_engine(len(copulas), chains=1, **self.arguments())
        names = np.array([Kind.of(copula).name for copula in copulas])
        if any(len(copula.params) != 1 for copula in copulas):
            raise InputError("Every cluster's copula must have one parameter.")
        groups = in_order(list(map(repr, copulas)))
        tau, theta = np.array([(copula.tau, *copula.params) for copula in copulas]).T

        def score(groups: Any, tau: Any, theta: Any, key: Any, logits: Any) -> dict[str, Any]:
            tables = GroupingTables.of(logits, self.candidates)
            partition, shares, (lower, upper) = _posterior(engine, key, tables, self.level)
            pooled, alone = tables.best_fits(partition), tables.best_fits()
            right = jnp.asarray(names[:, None] == np.array(tables.names))
            chosen = jnp.stack([shares.argmax(axis=1), alone.family])
            fitted, value, se = (
                jnp.stack(pair) for pair in zip(pooled[:3], alone[:3], strict=True)
            )
            agreement = compare_partitions(partition, groups)
            own: dict[str, Any] = dict(zip(("rfp", "rand", "cgp"), agreement, strict=True))
            own["tau_ecp"] = (lower <= tau) & (tau <= upper)
            blank = jnp.full(value.shape, jnp.nan, value.dtype)
            return {name: blank.at[0].set(figure) for name, figure in own.items()} | {
                "msp": ~right[np.arange(len(names)), chosen],
                "converged": right[np.arange(len(names)), fitted],
                "estimate": value,
                "se": se,
                "covered": jnp.abs(value - theta) <= reach * se,
            }

        axes = {"method": ["grouped", "aic"], "cluster": [str(j + 1) for j in range(len(names))]}
        scorer = eqx.Partial(score, np.asarray(groups), tau, theta)
        return ScoreStudy(self.simulator(), scorer, axes, side_by_side=engine.method == "exact")

    def summarise(self, outline: Any, results: Any) -> "pd.DataFrame":
        import pandas as pd

        from copulax.studies import metrics

        truth = {str(j): float(copula.params[0]) for j, copula in enumerate(self.truths(), 1)}
        scores = ["rfp", "rand", "cgp", "msp", "tau_ecp"]
        overall = [
            {"method": method, "cluster": "all"}
            | metrics.means(own.groupby("replicate")[scores].mean())
            for method, own in results.groupby("method", sort=False)
        ]
        each = [
            {"method": method, "cluster": cluster} | metrics.means(own[scores[3:]])
            for (method, cluster), own in results.groupby(["method", "cluster"], sort=False)
        ]
        fits = metrics.summarise(results.rename(columns={"cluster": "parameter"}), truth)
        kept = [
            "truth",
            *(f"{n}{s}" for n in ("ebias", "ese", "ase", "ecp") for s in ("", "_mcse")),
        ]
        return pd.concat(
            [pd.DataFrame(overall), pd.DataFrame(each).join(fits[kept])], ignore_index=True
        )

    def tables(self, summary: Any) -> dict[str, "pd.DataFrame"]:
        shown = ["method", "rfp", "rand", "cgp", "cgp_mcse", "msp", "msp_mcse", "tau_ecp"]
        return {"Over all clusters": summary.loc[summary.cluster == "all", shown]}


def _posterior(engine: "Engine", key: Any, tables: Any, level: float) -> tuple[Any, Any, Any]:
    """Binder's partition, the family probabilities and the ends of tau's intervals, purely."""
    import jax
    import jax.numpy as jnp

    from copulax.bayes.dirichlet import exact

    levels = jnp.array([1 - level, 1 + level], tables.values.dtype) / 2
    if engine.method == "exact":
        found = exact.exact_posterior(tables, engine.prior)
        ends = exact.tau_summary(tables, found.tau_masses, levels)[2].T
        return found.partition, found.family_probabilities, ends
    chain = engine.chain(key, tables, slots=len(tables.values))
    visited = chain.labels[:: -(-len(chain.labels) // 200)]
    together = visited[:, :, None] == visited[:, None]
    gains = jnp.sum(together * (together.mean(axis=0) - 0.5), axis=(1, 2))
    shares = jax.nn.one_hot(chain.family, len(tables.names)).mean(axis=0)
    return visited[gains.argmax()], shares, jnp.quantile(chain.tau, levels, axis=0)
