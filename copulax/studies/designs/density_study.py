"""How near conditional density estimates come to the truth, as in section 6.5 of the thesis."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from copulax.studies.designs.density_models import Eta
from copulax.studies.simulation import SimulationDesign

if TYPE_CHECKING:
    import pandas as pd

    from copulax.studies.study import ScoreStudy

Method = Literal[
    "centred", "gaussian", "uniform", "kernel", "joint-tree", "tail-free-1", "tail-free-2"
]
_WINDOWS = ("gaussian", "uniform")


class DensityStudy(SimulationDesign):
    setting: Literal["6.1", "6.2", "6.3", "6.4"] = "6.1"
    cases: list[Annotated[int, Field(ge=1, le=6)]] = Field([1, 2, 3, 4, 5, 6], min_length=1)
    rows: int = Field(500, ge=10, le=100_000)
    test_rows: int = Field(1000, ge=1, le=100_000)
    methods: list[Method] = Field(["centred", "gaussian"], min_length=1)
    etas: list[Eta] = Field([0.3], min_length=1, max_length=100)
    preset: Literal["written", "simulation"] = "written"

    def study(self) -> "ScoreStudy":
        import jax
        import jax.numpy as jnp

        from copulax.studies.density_settings import MEASURES, Truth
        from copulax.studies.study import ScoreStudy

        cases, etas = list(dict.fromkeys(self.cases)), list(dict.fromkeys(self.etas))
        methods = list(dict.fromkeys(self.methods))

        def simulate(key: jax.Array) -> Any:
            def draw(case: jax.Array) -> Any:
                truth, keys = Truth(self.setting, case), jax.random.split(key)
                return truth.simulate(keys[0], self.rows), truth.simulate(keys[1], self.test_rows)

            return jax.vmap(draw)(jnp.array(cases))

        def score_case(key: jax.Array, case: jax.Array, training: Any, test: Any) -> jax.Array:
            truth, (x, y), (test_x, test_y) = Truth(self.setting, case), training, test
            queries = jnp.vstack([test_x, truth.grid()[0]])

            def distances(method: str) -> jax.Array:
                def of(eta: Any) -> jax.Array:
                    law = self._laws(method, key, x, y, queries, eta)
                    return truth.distances(law, test_x, test_y, y)

                return jax.lax.map(of, jnp.array(etas)) if method in _WINDOWS else of(None)

            return jnp.vstack([distances(method) for method in methods])

        def score(key: jax.Array, data: Any) -> jax.Array:
            return jax.lax.map(lambda each: score_case(key, *each), (jnp.array(cases), *data))

        labels = [[f"{m} {eta:g}" for eta in etas] if m in _WINDOWS else [m] for m in methods]
        axes = {
            "case": [f"{self.setting}.{case}" for case in cases],
            "method": [label for some in labels for label in some],
            "measure": MEASURES,
        }
        return ScoreStudy(simulate, score, axes)

    def tables(self, summary: Any) -> dict[str, "pd.DataFrame"]:
        def table(measure: str, power: float) -> "pd.DataFrame":
            rows = summary[summary["measure"] == measure]
            return (rows.pivot_table("mean", "method", "case", sort=False) ** power).reset_index()

        return {
            "K-L divergence": table("kl", 1),
            "Root of the MISE": table("mise", 0.5),
            "K-L divergence, on a grid": table("grid_kl", 1),
            "Root of the MISE, on a grid": table("grid_mise", 0.5),
        }

    def _laws(self, method: str, key: Any, x: Any, y: Any, queries: Any, eta: Any) -> Any:
        from copulax.polya.regression.centred import fit_centred
        from copulax.polya.regression.sample import Sample
        from copulax.polya.regression.windows import PRESETS, fit_windows
        from copulax.studies.density_baselines import joint_tree, kernel
        from copulax.studies.tail_free import tail_free

        match method:
            case "centred":
                return fit_centred(key, Sample.of(x, y)).predict(queries)
            case "gaussian" | "uniform":
                return fit_windows(Sample.of(x, y), eta, method, self.preset).predict(queries)
            case "kernel":
                return kernel(x, y, queries)
            case "joint-tree":
                return joint_tree(x, y, queries, margin=PRESETS[self.preset][1])
            case _:
                return tail_free(key, x, y, queries, degree=int(method[-1]))
