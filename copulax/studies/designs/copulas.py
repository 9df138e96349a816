"""How a config names a pair copula."""

from typing import TYPE_CHECKING, Any

from pydantic import model_validator

from copulax.errors import InputError
from copulax.studies.design import Section

if TYPE_CHECKING:
    from copulax.copulas.pair import PairCopula


class Copula(Section):
    """A table, or text such as "frank 7.93", "student 0.5 4" or "clayton_180 2"."""

    family: str
    params: list[float] = []
    rotation: int = 0

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        name, *params = value.split() or [""]
        family, _, rotation = name.partition("_")
        return {"family": family, "params": params, "rotation": rotation or 0}

    def build(self, key: str) -> "PairCopula":
        from copulax.copulas.pair import pair

        try:
            return pair(self.family, self.params, self.rotation)
        except InputError as error:
            raise InputError(f"{key}: {error}") from None
