"""Array types, and the weighted statistics that several layers share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[Any]
StanData = dict[str, Array | float]
MAD_TO_SD = 1.4826
"""A normal's sd over its median absolute deviation (MAD)."""


def weighted_sd(values: Array, weight: Array) -> float:
    """The standard deviation, with divisor n, of values that occur `weight` times each."""
    deviation = values - np.average(values, weights=weight)
    return float(np.sqrt(np.average(deviation**2, weights=weight)))


def weighted_quantile(values: Array, weight: Array, q: Any) -> Array:
    """NumPy's default quantile of the values written out `weight` times each."""
    order = np.argsort(values, kind="stable")
    count = weight[order] / min(1.0, weight[weight > 0].min())
    order, count = order[count > 0], count[count > 0]
    end = np.cumsum(count)
    places = np.column_stack([end - count, end - 1]).ravel()
    return np.asarray(np.interp(np.asarray(q) * (end[-1] - 1), places, values[order].repeat(2)))


def weighted_median(values: Array, weight: Array) -> float:
    # Equal weights need no sort.
    return float(
        np.median(values) if np.ptp(weight) == 0 else weighted_quantile(values, weight, 0.5)
    )


def distinct(columns: Iterable[Any], count: int) -> tuple[Array, Array]:
    """The position of each distinct row's first occurrence, and which of them each row is."""
    kind = np.zeros(count, np.int64)
    for column in columns:
        kind, cells = pd.factorize(kind * count + pd.factorize(column)[0])
        if len(cells) == count:
            return kind, kind
    return np.unique(kind, return_index=True)[1], kind
