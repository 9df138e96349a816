"""Regressions of two series of daily returns on their own pasts."""

import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from copulax.errors import InputError
from copulax.studies.design import DataFile
from copulax.studies.designs.regression_analysis import RegressionAnalysis

if TYPE_CHECKING:
    import pandas as pd


class ReturnsAnalysis(RegressionAnalysis):
    other: DataFile
    names: tuple[str, str] = ("first", "second")
    date: str = "date"
    returns: str = "return"
    close: str | None = None
    high: str | None = None
    low: str | None = None
    since: datetime.date | None = None
    holdout: float | None = Field(default=0.2, gt=0, lt=1)

    def frame(self, recipes: dict[str, Any]) -> "pd.DataFrame":
        """The days that both series have, with columns such as `first` and `first_LastDay`."""
        import pandas as pd

        tables = [
            self._covariates(path).add_prefix(f"{name}_").rename(columns={f"{name}_return": name})
            for name, path in zip(self.names, (self.data, self.other), strict=True)
        ]
        both: Any = pd.concat(tables, axis=1, join="inner")
        return both.loc[pd.Timestamp(self.since) :] if self.since else both

    def _covariates(self, path: Path) -> "pd.DataFrame":
        import pandas as pd

        from copulax.frames.dates import as_dates
        from copulax.regression.returns import return_covariates

        roles = {"close": self.close} if self.close else {"returns": self.returns}
        roles |= {role: name for role in ("high", "low") if (name := getattr(self, role))}
        columns = [self.date, *roles.values()]
        table = self.read(columns, [self.date], path)
        days = as_dates(table[self.date])
        if days is None:  # Then name the first that is not even written as 2015-02-06.
            days = pd.to_datetime(table[self.date], format="ISO8601", errors="coerce")
        for line in table.index[days.isna() | days.duplicated()][:1]:
            raise InputError(
                f"{path}: line {line} has the date {table[self.date][line]!r}, but each row needs "
                "its own, all written in one way, such as 2015-02-06."
            )
        table = table.set_index(days).sort_index()
        try:
            return return_covariates(**{role: table[name] for role, name in roles.items()})  # pyright: ignore[reportArgumentType]
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
