"""Randomised quantile residuals (Dunn and Smyth 1996)."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from pybstan.analysis.blocks import block_rows, in_blocks
from pybstan.analysis.options import known_options
from pybstan.arrays import Array
from pybstan.families.base import Kind
from pybstan.results.fitted import Fitted, InferenceData, open_fit


@known_options
def residuals(idata: InferenceData, *, progress: bool = True) -> pd.Series:
    """Each fitted y's place in its predictive distribution, as a standard normal score.

    A point mass, a censored value and a rounded value cover a range of places, from which one is
    drawn with the fit's seed. If the model is right, the residuals are close to standard normal.
    With ar(), the distribution is that given the earlier rows, so they should be independent.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> round(float(pb.residuals(idata).std()))
    1
    """
    fit = open_fit(idata)
    fit.model.check_whole("residuals", "Pass rows to monitor, which scores each one.")
    return pd.Series(normal_scores(fit, progress), fit.model.table.index, name="residual")


def normal_scores(fit: Fitted, progress: bool) -> Array:
    count = len(fit.model.table)
    # More rows make the posterior narrower, so that fewer draws describe it.
    fit = fit.thinned(int(np.clip(4e6 / count, 50, 400)))
    place = fit.generator("residuals").uniform(2.0**-53, 1, count)
    scores, work = np.empty(count), partial(_scores, fit, place)
    blocks = in_blocks(work, np.arange(count), block_rows(fit.size), "residuals", progress)
    for part, found in blocks:
        scores[part] = found
    # A y on the very end of a density has no tail: it gets a place among the outermost.
    outermost = -special.ndtri(place / (2 * count))
    return np.where(np.isinf(scores), np.sign(scores) * outermost, scores)


def _scores(fit: Fitted, place: Array, part: Array) -> Array:
    scores = special.ndtri_exp(_log_tail(fit, part, place[part], upper=False))
    if (high := scores > 3).any():
        scores[high] = -special.ndtri_exp(_log_tail(fit, part[high], 1 - place[part[high]], True))
    return np.asarray(scores)


def _log_tail(fit: Fitted, part: Array, share: Array, upper: bool) -> Array:
    """The log probability beyond each row's observation, plus a share of the observation's own."""
    seen, dist = fit.model.observations.take(part), fit.given_earlier(part)
    tail = dist.logsf(seen.high) if upper else dist.logcdf(seen.low)
    with np.errstate(divide="ignore"):
        if not upper and (on_mass := np.isin(seen.kind, (Kind.AT_LOWER, Kind.AT_UPPER))).any():
            inside = np.log1p(-dist.mass(seen.y))
            tail = np.where(on_mass, np.where(seen.kind == Kind.AT_LOWER, -np.inf, inside), tail)
        if (spread := seen.kind != Kind.EXACT).any():
            own = np.where(spread, seen.log_likelihood(dist), -np.inf)
            tail = np.logaddexp(tail, own + np.log(share))
        return np.asarray(np.minimum(special.logsumexp(tail, axis=0) - np.log(fit.size), 0))
