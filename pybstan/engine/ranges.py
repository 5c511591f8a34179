"""The starts, steps and bounds of the global coordinates: Stan's `global_values`, both ways."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import logit

from pybstan.arrays import Array, StanData
from pybstan.engine.codes import matrix, stacked
from pybstan.engine.coordinates import Coordinate
from pybstan.engine.layout import Layout
from pybstan.engine.widening import Widening


@dataclass(frozen=True)
class Ranges:
    """`bounded` has each coordinate that is not free, and where its transform starts."""

    start: Array
    step: Array
    widening: Widening
    bounded: list[tuple[int, Coordinate, float]]
    drift: Array = field(default_factory=lambda: np.empty(0))

    def data(self) -> StanData:
        wide, bounded = self.widening, self.bounded
        shares = np.column_stack([wide.fixed, wide.shares])
        low, high, start = np.reshape([(c.low, c.high, at) for _, c, at in bounded], (-1, 3)).T
        order = [(j + 1, 0 if c.after is None else c.after + 1) for j, c, _ in bounded]
        return {
            "stretch": matrix(
                "stretch", start=self.start, step=self.step, cap=wide.cap, fixed=shares
            ),
            "n_variances": len(wide.sources),
            "variance_coordinate": wide.sources + 1,
            "variance_power": wide.power,
            "sharpness": wide.sharpness,
            "n_drifting": len(self.drift),
            "drift": self.drift,
            "n_bounded": len(bounded),
            "bounded": stacked("bounded", [{"coordinate": j, "after": k} for j, k in order]),
            "bounds": matrix("range", low=low, high=high, start=start),
        }

    def log_volume(self) -> float:
        """The constant part of the log Jacobian, which Stan leaves out."""
        open_ended = [place for _, c, place in self.bounded if np.isinf(c.high - c.low)]
        return float(np.log(self.step).sum() + np.log(open_ended).sum())

    def free(self, values: Array) -> Array:
        """The inverse of `global_values`, which finds a mode in the coordinates of another."""
        wide, step = self.widening, self.step
        free = (values - self.start) / step
        variances = np.exp(wide.power * free[wide.sources])
        if len(self.drift):
            free -= self.drift * (np.sqrt(variances[0]) - 1) / step
        ratio = wide.fixed + wide.shares @ variances
        free *= np.where(wide.fixed == 1, 1, np.sqrt(1 / ratio + wide.cap))
        for j, c, place in self.bounded:
            below, above = _room(c, j, values)
            if c.is_constant:
                free[j] = 0
            elif np.isinf(below + above):
                free[j] = np.log(below / place if np.isinf(above) else place / above) / step[j]
            else:
                free[j] = (logit(below / (below + above)) - place) / step[j]
        return np.asarray(free)


def _room(c: Coordinate, j: int, values: Array) -> tuple[float, float]:
    """The distances from a value to the ends of its range."""
    return values[j] - (c.low if c.after is None else max(c.low, values[c.after])), c.high - values[
        j
    ]


def ranges_of(layout: Layout, start: Array, widening: Widening) -> Ranges:
    """A bounded coordinate's step is on its transform's scale."""
    step, bounded = np.array([c.step for c in layout.coordinates]), []
    for j, c in enumerate(layout.coordinates):
        if c.is_constant:
            bounded.append((j, c, 0.0))
        elif not c.is_free:
            below, above = _room(c, j, start)
            place = logit(below / (below + above)) if below + above < np.inf else min(below, above)
            step[j] = min(1.0, step[j] / min(below, above))
            bounded.append((j, c, place))
    return Ranges(start[: len(step)], step, widening, bounded)
