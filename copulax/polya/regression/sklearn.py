"""Pólya tree regression as a scikit-learn estimator. Needs the extra `sklearn`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import jax
import numpy as np
import pandas as pd

from copulax.errors import require
from copulax.polya.regression.centred import STEPS
from copulax.polya.regression.fitting import MIN_ROWS, regress
from copulax.polya.regression.laws import LeafLaw

if TYPE_CHECKING:
    from sklearn import base
    from sklearn.utils import validation
else:
    base = require("sklearn.base", "sklearn")
    validation = require("sklearn.utils.validation", "sklearn")


class PolyaTreeRegressor(base.RegressorMixin, base.BaseEstimator):
    """The parameters are those of `polya.regress`, with `random_state` in place of its key.

    Attributes:
        regression_: What `regress` returned.
    """

    def __init__(
        self,
        method: str = "centred",
        *,
        categorical: Any = (),
        resolution: float | None = None,
        steps: int = STEPS,
        eta: float | Sequence[float] | None = None,
        kernel: str = "gaussian",
        preset: str = "written",
        dtype: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.categorical = categorical
        self.resolution = resolution
        self.steps = steps
        self.eta = eta
        self.kernel = kernel
        self.preset = preset
        self.dtype = dtype
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit to an array or a data frame, which may have labels and gaps."""
        validation.validate_data(self, X, y, skip_check_array=True)
        X, y = self._checked(X, MIN_ROWS), validation.column_or_1d(y, warn=True)
        validation.assert_all_finite(y, input_name="y")
        options = self.get_params()
        seed = validation.check_random_state(options.pop("random_state")).randint(2**31)
        self.regression_ = regress(jax.random.key(seed), X, y, groups=groups, **options)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The mean of each row's law."""
        return np.array(self.predict_law(X).mean)

    def predict_law(self, X: Any) -> LeafLaw:
        """The whole law of each row's response."""
        validation.check_is_fitted(self)
        checked = self._checked(X, 1)
        validation.validate_data(self, X, reset=False, skip_check_array=True)
        return self.regression_.predict(checked)

    def _checked(self, X: Any, rows: int) -> Any:
        """A data frame keeps its labels."""
        if isinstance(X, pd.DataFrame):
            return X
        options: Any = {
            "dtype": None if np.size(self.categorical) else "numeric",
            "ensure_all_finite": "allow-nan",
        }
        return validation.check_array(X, ensure_min_samples=rows, estimator=self, **options)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
