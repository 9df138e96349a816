"""The settings of a comparison: the models to beat, and how far ahead to predict."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from copulax.studies.design import Section

VINE = "vine"  # The name of the model that baselines are compared with.
MAX_LAG = 60

Count = Annotated[int, Field(ge=0)]


class Baseline(Section):
    """A regression, whose errors are independent or follow a seasonal ARIMA model.

    Attributes:
        formula: One least-squares regression for all times; by default the vine's own margins.
        order: The errors' (p, d, q).
        seasonal_order: Their seasonal (P, D, Q, period).
        per_subject: Fit the errors' model to each subject alone.
    """

    formula: str | None = None
    order: tuple[Count, Count, Count] = (0, 0, 0)
    seasonal_order: tuple[Count, Count, Count, Count] = (0, 0, 0, 0)
    per_subject: bool = False

    @property
    def is_serial(self) -> bool:
        return any(self.order + self.seasonal_order[:3])

    @model_validator(mode="after")
    def _check_orders(self) -> Self:
        (p, d, q), (sp, sd, sq, period) = self.order, self.seasonal_order
        if self.per_subject and not self.is_serial:
            raise ValueError("per_subject needs an order or a seasonal_order.")
        if period == 1 or ((sp or sd or sq) and period <= max(bool(sp) * p, bool(sq) * q)):
            raise ValueError("the seasonal period must be at least 2, and longer than p and q.")
        if d + sd * period + max(p + sp * period, q + sq * period) > MAX_LAG:
            raise ValueError(f"the orders may reach back {MAX_LAG} times at most.")
        return self


class Horizon(Section):
    """What a forecast may use. A key left out takes its value from the `prediction` table."""

    ahead: int | None = Field(default=None, ge=1)
    origin: int | str | None = None
    method: Literal["exact", "plug-in"] | None = None

    def over(self, prediction: Section) -> dict[str, Any]:
        return dict(prediction) | self.model_dump(exclude_none=True)
