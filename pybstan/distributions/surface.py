"""A costly smooth function of two parameters, at many points, from a few of its values."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from pybstan.arrays import Array

LEAST_POINTS = 8000
TOLERANCE = 1e-11
_DEGREES = ((18, 9), (36, 18))


def interpolated(function: Callable[[Array, Array], Array], u: Array, v: Array) -> Array | None:
    """`function(u, v)` by a Chebyshev series, or None unless that holds it to `TOLERANCE`.

    Posterior draws lie close together, so a short series usually does.
    """
    if np.broadcast(u, v).size < LEAST_POINTS:
        return None
    boxes = [((x.max() + x.min()) / 2, max(np.ptp(x) / 2, 1e-3)) for x in (u, v)]
    for degrees in _DEGREES:
        nodes = [chebpts1(degree + 1) for degree in degrees]
        values = function(
            *np.ix_(*(mid + half * x for (mid, half), x in zip(boxes, nodes, strict=True)))
        )
        left, right = (np.linalg.inv(chebvander(x, len(x) - 1)) for x in nodes)
        series = left @ values @ right.T
        if np.abs(series[-2:]).sum() + np.abs(series[:, -2:]).sum() < TOLERANCE:
            first, second = (
                chebvander((x - mid) / half, degree)
                for x, (mid, half), degree in zip((u, v), boxes, degrees, strict=True)
            )
            return np.asarray(np.einsum("...i,...i", first, second @ series.T))
    return None
