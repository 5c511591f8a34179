"""ar() as the engine's coordinates and data; see ``series.stan``."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit

from pybstan.arrays import Array, StanData
from pybstan.engine.codes import code, matrix, stacked
from pybstan.engine.coordinates import Coordinate
from pybstan.families.links import Scale
from pybstan.model.copula import fitted_ends, restarts
from pybstan.model.least_squares import RoughFit
from pybstan.model.model import Model
from pybstan.model.priors.distributions import Prior
from pybstan.model.priors.in_force import PriorInForce, in_force
from pybstan.model.terms import Autocorrelation
from pybstan.model.terms.threshold import within_edges
from pybstan.model.timeline import START, Timeline

PIECE_ROWS = 128
"""A CDF's autodiff tape is long, and that of this many rows stays in the processor's cache."""


def lag_coordinates(
    term: Autocorrelation, priors: Mapping[str, PriorInForce], rough: RoughFit
) -> list[Coordinate]:
    """logit((1 + r) / 2) of each partial autocorrelation r. The last r is the last coefficient.

    These beta priors make the coefficients uniform (Jones 1987). Stan adds any stated prior.
    """
    line, coordinates = term.model.counted_timeline, []
    step = min(1.0, 3 / np.sqrt(len(line.order) + 1))
    first = logit((1 + _lag_one(term.model, line, rough)) / 2)
    for lag, label in enumerate(term.labels, 1):
        low, high = priors[label].range if label == term.labels[-1] else (-1, 1)
        prior = Prior("beta", ((lag + 1) // 2, lag // 2 + 1))
        share = in_force(label, prior, (1 + low) / 2, (1 + high) / 2)
        coordinates.append(Coordinate.of(share, Scale("logit"), first * (lag == 1), step))
    return coordinates


def _lag_one(model: Model, line: Timeline, rough: RoughFit) -> float:
    """The rank correlation of neighbouring residuals, per step."""
    if len(later := np.flatnonzero(line.gaps != START)) < 3:
        return 0.0
    working = rough.location_guess.start
    y = working if isinstance(working, np.ndarray) else model.observations.typical
    ranks = rough.location.residuals(y)[line.order].argsort().argsort()
    usual = np.median(line.gaps[later])
    near = later[line.gaps[later] <= usual]
    found = float(np.clip(np.corrcoef(ranks[near - 1], ranks[near])[0, 1], -0.95, 0.95))
    return found if usual < 2 else float(abs(found) ** (1 / usual))


def coefficients(free: Array) -> Array:
    """Those of the autoregression, by the Durbin-Levinson recursion along the last axis."""
    found = np.tanh(free / 2)
    for lag in range(1, free.shape[-1]):
        found[..., :lag] -= found[..., [lag]] * found[..., lag - 1 :: -1]
    return found


def decorrelating(model: Model, free: float) -> Any:
    """The sparse matrix that takes an AR(1) of the rows to independent standard innovations."""
    line, count = model.counted_timeline, len(model.table)
    later = np.flatnonzero(line.gaps != START)
    carried = np.clip(np.tanh(free / 2), -0.9999, 0.9999) ** line.gaps[later]
    rows, scale = line.order[later], np.ones(count)
    scale[rows] = 1 / np.sqrt(1 - carried**2)
    past = sparse.csr_array((carried, (rows, line.order[later - 1])), (count, count))
    return sparse.diags_array(scale) @ (sparse.eye_array(count) - past)


@dataclass(frozen=True)
class Innovation:
    """The arguments of Stan's `with_marginal_dispersion`."""

    lags: Array
    dispersion: int = -1
    slope: float = 0.0
    rest: float = 0.0

    def shift(self, values: Array) -> float:
        return self.slope * float(2 * np.log(np.cosh(values[self.lags] / 2)).sum() - self.rest)

    def at_rest(self, values: Array) -> Innovation:
        return replace(self, rest=replace(self, slope=1.0, rest=0.0).shift(values))

    def inside(self, values: Array) -> Array:
        """The values that Stan moves to the given ones."""
        return np.asarray(values - self.shift(values) * (np.arange(len(values)) == self.dispersion))

    def data(self) -> StanData:
        moved = {"innovation_slope": self.slope, "innovation_rest": self.rest}
        return {"innovation_coordinate": self.dispersion + 1, **moved}


def lag_prior_data(priors: list[PriorInForce], places: Array) -> StanData:
    used = [p.stated and p.distribution.name != "constant" for p in priors]
    kinds = [
        use and code("prior", p.distribution.name) for use, p in zip(used, priors, strict=True)
    ]
    return {
        "n_lags": len(priors),
        "ar_coordinate": places + 1,
        "ar_prior": np.array(kinds, int),
        "ar_arg": np.reshape([(*p.distribution.arguments, 0, 0)[:3] for p in priors], (-1, 3)),
    }


def series_data(model: Model, rows: Array) -> tuple[StanData, Array]:
    """The copula's data for some rows, and the row of each cut: a y whose score is needed."""
    if model.dependence is None or not len(rows):
        sizes = dict.fromkeys(("n_series_rows", "n_pieces", "n_cuts", "n_cut_features"), 0)
        arrays = dict.fromkeys(("series", "series_weight", "piece"), rows[:0])
        return {**sizes, **arrays, "cut_flat": np.empty((2, 0))}, rows[:0]
    line = model.timeline.only(np.isin(np.arange(len(model.table)), rows))
    ends = fitted_ends(model).take(line.order)
    cut = np.column_stack([np.isfinite(ends.low), np.isfinite(ends.high) & ~ends.exact])
    number = np.cumsum(cut).reshape(-1, 2)
    of_cut, value = line.order[np.nonzero(cut)[0]], np.column_stack([ends.low, ends.high])[cut]
    seen, far = within_edges(model).take(of_cut), np.full(len(value), np.inf)
    sides = np.array(
        [
            matrix("y", **model.family.features(replace(seen, low=low, high=high), True)).T
            for low, high in ((-far, value), (value, far))
        ]
    )
    pieces = [
        {"first_row": first + 1, "first_counted": counted + 1, "last_row": stop}
        | {"first_cut": number[first, 1] - cut[first].sum() + 1, "last_cut": number[stop - 1, 1]}
        for first, counted, stop in _pieces(line, ends.exact, model.dependence.lags)
    ]
    series = matrix(
        "series",
        gap=line.gaps.clip(0, 2**31 - 1),
        low_cut=number[:, 0] * cut[:, 0],
        high_cut=number[:, 1] * np.isfinite(ends.high),
        latent=np.cumsum(~ends.exact),
    )
    data: StanData = {
        "n_series_rows": len(series),
        "series": series,
        "series_weight": model.likelihood_weight[line.order],
        "n_pieces": len(pieces),
        "piece": stacked("piece", pieces),
        "n_cuts": len(value),
        "n_cut_features": sides.shape[1],
        "cut_flat": sides.reshape(2, -1),
    }
    return data, of_cut


def _pieces(line: Timeline, exact: Array, lags: int) -> list[tuple[int, int, int]]:
    """Where each piece's filter starts, its first row that counts, and its end."""
    place = np.arange(len(exact))
    first = np.where(line.gaps == START, place, np.roll(restarts(line.gaps, exact, lags), 1))
    allowed = np.flatnonzero((line.gaps == START) | (place - first == lags))
    starts = allowed[np.unique(allowed // PIECE_ROWS, return_index=True)[1]]
    return [(first[start], start, stop) for start, stop in pairwise([*starts, len(exact)])]
