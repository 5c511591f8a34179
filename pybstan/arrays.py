"""Array types, and the weighted statistics that several layers share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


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
