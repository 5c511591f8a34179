"""Average effects of a column on E[y], on a probability or on a quantile."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, overload

import numpy as np
import pandas as pd
import xarray as xr

from pybstan.analysis.answers import gathered, index_of, labelled, marks_of, result_axis, stating
from pybstan.analysis.blocks import summarise
from pybstan.analysis.levels import Quantity, at_levels, levels_of_column
from pybstan.analysis.limits import levels_of, limits_of, outside
from pybstan.analysis.options import interval_ends, known_options
from pybstan.analysis.pools import By
from pybstan.analysis.query import Query, query_of
from pybstan.analysis.readings import Groups
from pybstan.analysis.slopes import either_side
from pybstan.arrays import Array
from pybstan.errors import InputError, advice, unknown
from pybstan.limits import MAX_CONTRASTS
from pybstan.model.model import GIVE_ROWS, Model
from pybstan.results.fitted import InferenceData, open_fit
from pybstan.table.columns import label_of

COLUMNS = ("effect", "lower", "upper", "p_positive")
_OPTIONS = {"mean": (), "probability": ("below", "above"), "quantile": ("q", "return_period")}


@overload
def effects(
    idata: InferenceData,
    column: str,
    new: Any = None,
    *,
    pairs: bool = False,
    of: Literal["mean", "probability", "quantile"] | None = None,
    below: Any = None,
    above: Any = None,
    q: float | None = None,
    return_period: float | None = None,
    by: By = None,
    weights: Any = None,
    per_draw: Literal[False] = False,
    prob: float = 0.95,
    groups: Groups = None,
    progress: bool = True,
) -> pd.DataFrame: ...
@overload
def effects(
    idata: InferenceData,
    column: str,
    new: Any = None,
    *,
    pairs: bool = False,
    of: Literal["mean", "probability", "quantile"] | None = None,
    below: Any = None,
    above: Any = None,
    q: float | None = None,
    return_period: float | None = None,
    by: By = None,
    weights: Any = None,
    per_draw: Literal[True],
    prob: float = 0.95,
    groups: Groups = None,
    progress: bool = True,
) -> xr.DataArray: ...
@known_options
def effects(
    idata: InferenceData,
    column: str,
    new: Any = None,
    *,
    pairs: bool = False,
    of: Literal["mean", "probability", "quantile"] | None = None,
    below: Any = None,
    above: Any = None,
    q: float | None = None,
    return_period: float | None = None,
    by: By = None,
    weights: Any = None,
    per_draw: bool = False,
    prob: float = 0.95,
    groups: Groups = None,
    progress: bool = True,
) -> pd.DataFrame | xr.DataArray:
    """The change in E[y] per unit of a number, per day of a date, or between a factor's levels.

    The change runs through every sub-model and transform, and is averaged over the rows, or over
    each pool of `by`. Without `new`, it is that in the population of groups. The options not
    listed are as in `predict`.

    Parameters
    ----------
    column
        A predictor, or a column of groups.
    pairs
        Every pair of levels, the later minus the earlier, in place of each against the first.
    of
        "probability", with `below` or `above`, or "quantile", with `q` or `return_period`, gives
        the change in that figure of each row in place of its mean.

    Returns
    -------
    pandas.DataFrame
        `effect`, `lower`, `upper`, and `p_positive`, the probability that the effect is above 0.
        A number or a date has one row. Levels are labelled like ``shift[night]``, and pairs like
        ``shift[night] - shift[day]``.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> float(pb.effects(idata, "income").loc["income", "p_positive"])
    0.0
    """
    ends, fit = interval_ends(prob), open_fit(idata)
    model = fit.model
    if new is None:
        model.check_whole("Without new rows, effects", GIVE_ROWS)
    if not isinstance(column, str) or column not in model.predictors():
        raise unknown("predictor", column, model.predictors())
    asked = {"below": below, "above": above, "q": q, "return_period": return_period}
    kind, quantity = _quantity(model, new, of, asked)
    pooling = True if by is None or by is False else by
    if levels := levels_of_column(fit, column):
        labels, later, earlier = _comparisons(column, levels, pairs)
        query, values = at_levels(
            fit, new, column, levels, quantity, groups, pooling, weights, progress
        )

        def changes(chosen: slice) -> Array:
            with np.errstate(invalid="ignore"):
                after, before = later[chosen], earlier[chosen]
                return np.asarray(values[after] - values[before])

    elif pairs:
        raise InputError(
            f'"{column}" has no levels to pair. Remove ' + advice("{pairs}.", pairs=True)
        )
    else:
        query = query_of(fit, new, groups, pooling, weights).depending_on(*quantity.columns)
        labels, values = [column], _slopes(query, column, quantity, progress)

        def changes(chosen: slice) -> Array:
            return values[chosen]

    if per_draw:
        axes = [result_axis(query, ["contrast"]), pd.Index(labels, name="contrast")]
        draws = np.moveaxis(changes(slice(None)), 0, -1)
        return labelled(fit, draws, "effect", query.reading, *axes[pooling is True :])
    median = kind == "quantile" or (kind == "mean" and query.mean_may_not_exist)
    return _table(query, labels, changes, ends, median, pooling is not True)


def _quantity(
    model: Model, new: Any, of: str | None, asked: dict[str, Any]
) -> tuple[str, Quantity]:
    """Without `of`, the other options say which it is."""
    given = [name for name, value in asked.items() if value is not None]
    if of is None:
        of = next((name for name, own in _OPTIONS.items() if set(own) & set(given)), "mean")
    if not isinstance(of, str) or of not in _OPTIONS:
        error = unknown(advice("value of {of}:"), of, _OPTIONS)
        raise InputError(
            error.args[0] + advice(" Give its limit or level beside it, as {above} or {q}.")
        )
    if stray := [name for name in given if name not in _OPTIONS[of]]:
        raise InputError(advice(f"{{{stray[0]}}} does not go with {{of:{of}}}. Remove one."))
    if of == "probability":
        limits = limits_of(model, new, below=asked["below"], above=asked["above"])
        return of, Quantity(lambda dist, block: outside(dist, limits, block), limits)
    if of == "quantile":
        (level, *_), several = levels_of(asked["q"], asked["return_period"])
        if several is not None:
            raise InputError("An effect is on one quantile. Call effects once for each.")
        return of, Quantity(lambda dist, _: level.quantile(dist))
    return of, Quantity(lambda dist, _: dist.mean())


def _comparisons(column: str, levels: list[Any], pairs: bool) -> tuple[list[str], Array, Array]:
    """The label of each, and the places of its later and of its earlier level."""
    names, count = [f"{column}[{label_of(level)}]" for level in levels], len(levels)
    if not pairs:
        return names[1:], np.arange(1, count), np.zeros(count - 1, int)
    if (total := count * (count - 1) // 2) > MAX_CONTRASTS:
        raise InputError(
            f'The {count:,} levels of "{column}" make {total:,} pairs; the limit is '
            f"{MAX_CONTRASTS:,}. Take the pairs that you need from effects(per_draw=True)."
        )
    earlier, later = np.triu_indices(count, 1)
    return [f"{names[b]} - {names[a]}" for a, b in zip(earlier, later, strict=True)], later, earlier


def _slopes(query: Query, column: str, quantity: Quantity, progress: bool) -> Array:
    """The rows' mean difference quotient, as (1, draws, pools)."""
    down, up, distance = either_side(query.fit.model, query.rows, column)
    before, after = replace(query, rows=down), replace(query, rows=up)

    def slope(block: Array) -> Array:
        start = quantity.of(before.of_rows(block), block)
        return np.asarray(
            (quantity.of(after.of_rows(block, before), block) - start) / distance[block]
        )

    return gathered(
        query, lambda part: [query.pooled(slope, part)], (1, query.fit.size), "effects", progress
    )


def _table(
    query: Query,
    labels: list[str],
    changes: Callable[[slice], Array],
    ends: tuple[float, float],
    median: bool,
    by_pool: bool,
) -> pd.DataFrame:
    """`changes` gives some of the effects, as (effects, draws, pools)."""
    pools = index_of(query)
    found = np.empty((len(pools), len(labels), len(COLUMNS)))
    for i in range(len(labels)):
        for pool, draws in enumerate(changes(slice(i, i + 1))[0].T):
            if np.isnan(draws).mean() > 0.5:
                raise InputError(
                    "E[y] is infinite in most draws, so it has no change to average. Take the "
                    + advice("effect on the median, with {q}.", q=0.5)
                )
            draws = draws[~np.isnan(draws)]
            found[pool, i] = *summarise(draws, ends, median), np.mean(draws > 0)
    table = pd.DataFrame(found.reshape(-1, len(COLUMNS)), labels * len(pools), list(COLUMNS))
    table = table.assign(**{k: x.repeat(len(labels)) for k, x in marks_of(query).items()})
    if by_pool:
        table = table.set_axis(pools.repeat(len(labels))).set_index(table.index, append=True)
    return stating(table, query.reading)
