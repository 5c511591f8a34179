"""``ar(time, gr=, p=)``: which columns put the rows in series, and the order of the process."""

import ast
from dataclasses import dataclass

from pybstan.errors import InputError
from pybstan.formula.expressions import check_height
from pybstan.limits import MAX_LAGS

FUNCTION = "ar"
_ARGUMENTS = ("time", "gr", "p")


@dataclass(frozen=True)
class Dependence:
    """One call of ar(). Without `series`, all rows form one."""

    time: str
    series: str | None
    lags: int

    @property
    def columns(self) -> list[str]:
        return [self.time] if self.series is None else [self.time, self.series]


def dependence_of(call: ast.Call) -> Dependence:
    check_height(call)
    given = dict(zip(_ARGUMENTS, call.args, strict=False)) | {
        str(key.arg): key.value for key in call.keywords
    }
    count, shown = len(call.args) + len(call.keywords), ast.unparse(call).replace(" @ ", ":")
    if len(given) < count or not given.keys() <= set(_ARGUMENTS):
        raise InputError(
            f"Cannot read {shown}. Write ar(time), with any of gr=g for many series and p=2."
        )
    time, series, lags = (given.get(name) for name in _ARGUMENTS)
    if not isinstance(time, ast.Name):
        raise InputError(
            f"{shown} needs the name of a column of whole steps or dates, as in ar(year). If the "
            "rows are evenly spaced and in order, add a column that numbers them."
        )
    if series is not None and (not isinstance(series, ast.Name) or series.id == time.id):
        raise InputError(
            f"In {shown}, gr= takes the name of one column that says which series a row is in. "
            "If several columns do, join them into one."
        )
    order = 1 if lags is None else lags.value if isinstance(lags, ast.Constant) else None
    if not isinstance(order, int) or not 1 <= order <= MAX_LAGS:
        raise InputError(f"In {shown}, p must be a whole number from 1 to {MAX_LAGS}.")
    return Dependence(time.id, None if series is None else series.id, int(order))
