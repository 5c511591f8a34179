"""`Regressor`: pybstan as a scikit-learn estimator. It needs the extra ``sklearn``."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pybstan.analysis.prediction import expected
from pybstan.arrays import Array
from pybstan.errors import InputError
from pybstan.families import FamilyName
from pybstan.fitting import fit
from pybstan.methods import MethodName, MethodOptions
from pybstan.table.censoring import Censored
from pybstan.table.columns import as_frame
from pybstan.table.response import Bound

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ModuleNotFoundError as error:
    error.add_note("pybstan.sklearn needs scikit-learn: pip install scikit-learn")
    raise

__all__ = ["Regressor"]


@dataclass(eq=False, repr=False)
class Regressor(RegressorMixin, BaseEstimator):
    """A Bayesian regression of a bounded y, for a Pipeline, cross-validation and grid search.

    The parameters not listed are those of `pybstan.fit`.

    Parameters
    ----------
    formula
        Such as ``"y ~ log(x) + (1 | g)"``, or a list with sub-models. The name left of the first
        ``~`` stands for the y that `fit` is given. By default each column of X enters as it is,
        but for those that `bounds`, `censored` or `resolution` name. An array's columns are
        ``x0``, ``x1`` and so on.
    method_options
        The method's own options, such as ``{"adapt_delta": 0.95}``.

    Attributes
    ----------
    idata_
        The fit, for `pybstan.overview`, for the intervals of `pybstan.predict`, and so on.

    Examples
    --------
    >>> import pybstan as pb
    >>> data = pb.datasets.load("engel")
    >>> model = Regressor("share ~ log(income)", seed=1).fit(data[["income"]], data["food_share"])
    >>> model.predict(data[["income"]]).shape
    (235,)
    """

    formula: str | Sequence[str] | None = None
    family: FamilyName = "beta"
    components: int | None = None
    bounds: tuple[Bound, Bound] | None = None
    links: Mapping[str, str] | None = None
    priors: Mapping[str, str] | None = None
    censored: Censored = None
    resolution: float | str | None = None
    missing: Literal["raise", "drop"] = "raise"
    method: MethodName = "nuts"
    method_options: MethodOptions | None = None
    draws: int = 1000
    chains: int = 4
    seed: int | None = None
    progress: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and y, matched by position.

        `sample_weight` says how often each row occurs, so its scale matters.
        """
        table, options = self._table(X, reset=True), self.get_params(deep=False)
        formulas = options.pop("formula") or self._additive(table)
        formulas = [formulas] if isinstance(formulas, str) else list(formulas)
        response, tilde, _ = (part.strip(" `") for part in str(formulas[0]).partition("~"))
        if not response or not tilde:
            raise InputError(
                f'Write the formula with a name for y, as in "y ~ x", not {formulas[0]!r}.'
            )
        table[response] = _column("y", y, table)
        if sample_weight is not None:
            options["weights"] = _unused("sample_weight", table)
            table[options["weights"]] = _column("sample_weight", sample_weight, table)
        more = options.pop("method_options") or {}
        self.idata_ = fit(formulas, table, **options, **more)
        return self

    def predict(self, X: Any) -> Array:
        """The expected y of each row: the column `mean` of `pybstan.predict`."""
        check_is_fitted(self)
        return expected(self.idata_, self._table(X, reset=False))

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        """X as a table of its own, with the fitted columns' names."""
        X = X.toarray() if sparse.issparse(X) else X
        if isinstance(X, np.ndarray | list):
            if np.ndim(X) != 2:
                raise InputError("X must have two dimensions. For one predictor, pass X[:, None].")
            X = pd.DataFrame(X).infer_objects()
        X = as_frame(X, "X")
        validate_data(self, X, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(X.shape[1])])
        return X.set_axis(list(names), axis=1)

    def _additive(self, table: pd.DataFrame) -> str:
        marks = [self.censored] if isinstance(self.censored, str) else self.censored or ()
        other = [*(self.bounds or ()), *marks, self.resolution]
        terms = [f"`{name}`" for name in table if name not in other]
        return f"{_unused('y', table)} ~ {' + '.join(terms) or 1}"


def _unused(name: str, table: pd.DataFrame) -> str:
    return _unused(f"{name}_", table) if name in table else name


def _column(name: str, values: Any, table: pd.DataFrame) -> Array:
    column = np.asarray(column_or_1d(values, warn=True))
    if len(column) != len(table):
        raise InputError(f"X has {len(table):,} rows, but {name} has {len(column):,}.")
    return column
