"""Margins fitted within each cluster of a user's table, which the Bayesian analyses start from."""

from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import Field

from copulax.errors import InputError, check_choice
from copulax.studies.design import DataDesign, Report, Section
from copulax.studies.folder import RunFolder

if TYPE_CHECKING:
    import pandas as pd

    from copulax.bayes.clusters import Clusters

UNIFORM = "uniform"


class Margin(Section):
    """It applies where its cluster and column match. A later one outranks an earlier one."""

    family: str
    fixed: dict[str, float] = {}
    cluster: str | None = None
    column: str | None = None


class Transformed(NamedTuple):
    """A table by cluster: as read, as logits, and a row for each margin."""

    raw: dict[str, Any]
    logits: dict[str, Any]
    margins: Any

    def clusters(self, pairs: list[tuple[str, str]], labels: Any) -> "Clusters":
        """A cluster for each of the table's clusters and each pair. A row is a subject."""
        from copulax.bayes.clusters import Clusters

        tables = [table[list(pair)] for table in self.logits.values() for pair in pairs]
        subjects = tuple(table.index.to_numpy() for table in tables)
        return Clusters(
            labels, tuple(t.to_numpy() for t in tables), subjects, {}, self._used(pairs)
        )

    def _used(self, pairs: list[tuple[str, str]]) -> tuple[str | None, ...]:
        """A family for each side of the pairs. Only ranks that are used throughout are redone."""
        sides = (self.margins[self.margins.column.isin(side)] for side in zip(*pairs, strict=True))
        families = (set(side.family) for side in sides)
        return tuple(
            None if f == {UNIFORM} else f.pop() if len(f) == 1 else "mixed" for f in families
        )


class MarginAnalysis(DataDesign):
    cluster: str
    columns: list[str] = Field([], max_length=1000)
    margins: list[Margin] = Field([], max_length=1000)

    @property
    def variables(self) -> list[str]:
        return self.columns

    def run(self, folder: RunFolder, report: Report) -> dict[str, "pd.DataFrame"]:
        margins = self.transformed(report).margins
        folder.write_table("summary.csv", margins)
        return {"Margins": margins.drop(columns=["family", "parameters", "normal_log_likelihood"])}

    def transformed(self, report: Report) -> Transformed:
        import numpy as np
        import pandas as pd

        from copulax.bayes.scales import to_logits
        from copulax.margins.families import FAMILIES

        raw, logits, rows = self._read(), {}, []
        report("Fitting the margins", None)
        for label, table in raw.items():
            logits[label] = table.copy()
            for name, column in table.items():
                fitting = (m for m in self.margins[::-1] if m.cluster in (None, label))
                margin = next(
                    (m for m in fitting if m.column in (None, name)), Margin(family="ranks")
                )
                family = None if margin.family == UNIFORM else margin.family
                logits[label][name], fit = to_logits(
                    label, name, family, column.to_numpy(), margin.fixed
                )
                n, sd = column.count(), column.std(ddof=0)
                row = {"cluster": label, "column": name, "family": margin.family, "n": n}
                if fit:
                    row |= dict(
                        zip(
                            FAMILIES[margin.family].names, map(float, fit.model.params), strict=True
                        )
                    )
                row["log_likelihood"] = fit.log_likelihood if fit else 0.0
                row["parameters"] = len(fit.estimates) if fit else 0
                height = -n * np.log(2 * np.pi * np.e * sd**2) / 2 if sd > 0 else np.nan
                rows.append(
                    row
                    | {
                        "normal_mean": column.mean(),
                        "normal_sd": sd,
                        "normal_log_likelihood": height,
                    }
                )
        return Transformed(raw, logits, pd.DataFrame(rows))

    def _read(self) -> dict[str, Any]:
        from copulax.bayes.clusters import check_count
        from copulax.frames.columns import as_finite

        variables = list(dict.fromkeys(self.variables))
        if not variables or self.cluster in variables:
            raise InputError(f"Name some columns to analyse, other than {self.cluster!r}.")
        frame = self.read([self.cluster, *variables], [self.cluster])
        for line in frame.index[frame[self.cluster].isna()][:1]:
            raise InputError(f"{self.data}: line {line} has no {self.cluster}.")
        for name in variables:
            frame[name] = as_finite(frame[name])
        frame = frame.reset_index(drop=True)
        groups = frame[variables].astype(self.precision).groupby(frame[self.cluster], sort=False)
        check_count(groups.ngroups)
        for margin in self.margins:
            check_choice("cluster", margin.cluster or next(iter(groups.groups)), groups.groups)
            check_choice("column", margin.column or variables[0], variables)
        return dict(iter(groups))


class PairAnalysis(MarginAnalysis):
    """An analysis of some pairs of columns."""

    pairs: list[tuple[str, str]] = Field(min_length=1, max_length=1000)
    seed: int = Field(0, ge=0, lt=2**32)
    level: float = Field(0.95, gt=0, lt=1)

    @property
    def variables(self) -> list[str]:
        return [*self.columns, *(name for pair in self.pairs for name in pair)]

    @property
    def pair_names(self) -> list[str]:
        return ["-".join(pair) for pair in self.pairs]
