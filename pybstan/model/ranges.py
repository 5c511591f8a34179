"""The starts, steps and bounds of the global coordinates: the data of Stan's `global_values`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import logit

from pybstan.arrays import Array
from pybstan.model.layout import Layout


def range_data(layout: Layout, start: Array, widening: Array) -> dict[str, Any]:
    """Starts, steps and bounds. A bounded coordinate's step is on its transform's scale."""
    step = np.array([c.step for c in layout.coordinates])
    bounded, bounds = [], []
    for j, c in enumerate(layout.coordinates):
        if c.is_free:
            continue
        low = c.low if c.after is None else max(c.low, start[c.after])
        below, above = start[j] - low, c.high - start[j]
        place = 0.0
        if not c.is_constant:
            place = logit(below / (below + above)) if below + above < np.inf else min(below, above)
            step[j] = min(1.0, step[j] / min(below, above))
        bounded.append([j + 1, 0 if c.after is None else c.after + 1])
        bounds.append([c.low, c.high, place])
    return {
        "stretch": np.column_stack([start[: len(step)], step, widening]),
        "drifts": 0,
        "drift": np.empty(0),
        "B": len(bounded),
        "bounded": np.array(bounded, int),
        "bounds": np.array(bounds, float),
    }


def log_volume(data: Mapping[str, Any]) -> float:
    """The constant part of the log Jacobian, which Stan leaves out."""
    open_ended = [place for low, high, place in data["bounds"] if np.isinf(high - low)]
    return float(np.log(data["stretch"][:, 1]).sum() + np.log(open_ended).sum())


def free_values(data: Mapping[str, Any], values: Array) -> Array:
    """The inverse of `global_values`, which finds a mode in the coordinates of another."""
    start, step, cap, fixed = data["stretch"][:, :4].T
    free = (values - start) / step
    variances = np.exp(data["variance_power"] * free[data["variance_coordinate"] - 1])
    if data["drifts"]:
        free -= data["drift"] * (np.sqrt(variances[0]) - 1) / step
    ratio = fixed + data["stretch"][:, 4:] @ variances
    free *= np.where(fixed == 1, 1, np.sqrt(1 / ratio + cap))
    for (j, after), (low, high, place) in zip(data["bounded"] - 1, data["bounds"], strict=True):
        below = values[j] - (low if after < 0 else max(low, values[after]))
        above = high - values[j]
        if low == high:
            free[j] = 0
        elif np.isinf(below + above):
            free[j] = np.log(below / place if np.isinf(high) else place / above) / step[j]
        else:
            free[j] = (logit(below / (below + above)) - place) / step[j]
    return np.asarray(free)
