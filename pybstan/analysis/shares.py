"""The shares of rows on a bound, or beyond a censoring limit, against their fitted probabilities.

Residuals can hide a misfit here, since a mass gives each of its rows a random one.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from pybstan.analysis.remedies import more_of, takes, written
from pybstan.arrays import Array
from pybstan.errors import advice, listing
from pybstan.families.base import Kind, Observations
from pybstan.formula.expressions import factor_column
from pybstan.model.model import Model
from pybstan.results.fitted import Fitted
from pybstan.table.columns import label_of

CHANCE = 0.005
"""Of a note on a correct model, over all the stretches that are tested."""
LEAST_RATIO, LEAST_GAP = 1.25, 0.01
"""The smallest ratio of the counts, and difference of the shares, that matter."""
STRETCHES = (3, 8)
MOST_ROWS, DRAWS = 20_000, 25


@dataclass(frozen=True)
class Event:
    """y is at most `limit` or, if `upper`, above it."""

    words: str
    limit: Array
    upper: bool
    is_mass: bool


@dataclass(frozen=True)
class Gap:
    """One stretch of a column, or all rows: the counts seen and expected, and their p-value."""

    p_value: float
    column: str | None
    where: str
    seen: float
    expected: float


def share_notes(fit: Fitted) -> list[str]:
    model = fit.model
    part = np.flatnonzero(model.likelihood_weight)
    part = np.sort(fit.generator("shares").permutation(part)[:MOST_ROWS])
    rows, weight = model.observations.take(part), model.likelihood_weight[part]
    if not (events := list(_events(model, rows))):
        return []
    dist, notes = fit.thinned(DRAWS).given_earlier(part), []
    stretches = list(_stretches(model, part))
    tests = len(events) * sum(len(names) for _, _, names in stretches)

    def cdf(y: Array) -> Array:
        return np.asarray(dist.cdf(y).mean(axis=0))

    for event in events:
        expected, seen = cdf(event.limit), (rows.high <= event.limit) * 1.0
        # A row whose interval holds the limit counts by its probability of either side.
        if (across := (rows.low < event.limit) & (event.limit < rows.high)).any():
            low, high = cdf(rows.low), cdf(rows.high)
            share = (expected - low) / np.maximum(high - low, 1e-300)
            seen[across] = share[across].clip(0, 1)
        if event.upper:
            expected, seen = 1 - expected, 1 - seen
        gaps = [gap for one in stretches for gap in _gaps(*one, seen, expected, weight)]
        if gaps := [gap for gap in gaps if gap.p_value < CHANCE / tests]:
            sampled = len(part) < int(np.count_nonzero(model.likelihood_weight))
            notes.append(_note(model, event, gaps, sampled))
    return notes


def _events(model: Model, rows: Observations) -> Iterator[Event]:
    inside = rows.lower, np.nextafter(rows.upper, -np.inf)
    for side, (end, open_end) in enumerate((("lower", rows.low), ("upper", rows.high))):
        if model.family.on_bounds[side] == "mass":
            yield Event(f"on the {end} bound", inside[side], bool(side), True)
        if (censored := np.isinf(open_end)).any():
            limit = np.quantile(rows.y[censored], 0.5, method="nearest")
            words = f"{'above' if side else 'at or below'} the censoring limit {limit:.12g}"
            yield Event(words, np.full(len(rows.y), limit), bool(side), False)


def _stretches(model: Model, part: Array) -> Iterator[tuple[str | None, Array, list[str]]]:
    """Ways to split the rows: a column, each row's stretch of it, and the stretches in words."""
    yield None, np.zeros(len(part), int), ["in all"]
    for name in model.predictors():
        column = model.table[name].iloc[part].reset_index(drop=True)
        codes, levels = pd.factorize(column, sort=True)
        if column.dtype.kind not in "fM" or len(levels) <= STRETCHES[-1] or name in model.groupings:
            yield name, codes, [f'where {name} is "{label_of(level)}"' for level in levels]
            continue
        for count in STRETCHES:
            codes = pd.factorize(count * (column.rank() - 0.5) // len(column), sort=True)[0]
            ends = column.groupby(codes).agg(["min", "max"]).map(_shown).to_numpy()
            yield name, codes, [f"where {name} is from {low} to {high}" for low, high in ends]


def _shown(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) and abs(value) < 1e3 else label_of(value)


def _gaps(
    column: str | None, codes: Array, names: list[str], seen: Array, p: Array, weight: Array
) -> Iterator[Gap]:
    """Binomial tails, which are wider than those of rows with unequal probabilities.

    A heavy row counts as one trial, so that survey weights raise no false alarm.
    """
    total, count, expected, squares, spread = (
        np.bincount(codes, weight * x)
        for x in (1, seen, p, weight * p * (1 - p) + 1e-12 * weight, p * (1 - p) + 1e-12)
    )
    unit, share = np.maximum(squares / spread, 1), np.clip(expected / total, 1e-12, 1 - 1e-12)
    k, rest = count / unit, np.maximum(total - count, 0) / unit
    tail = np.where(
        count > expected,
        special.betainc(k, rest + 1, share),
        special.betainc(rest, k + 1, 1 - share),
    )
    gap = np.abs(count - expected)
    rarer = np.minimum(np.minimum(count, expected), total - np.maximum(count, expected))
    for i in np.flatnonzero((gap > LEAST_GAP * total) & (gap > (LEAST_RATIO - 1) * rarer)):
        yield Gap(2 * tail[i], column, names[i], count[i], expected[i])


def _note(model: Model, event: Event, gaps: list[Gap], sampled: bool) -> str:
    worst, *others = sorted(gaps, key=lambda gap: gap.p_value)
    opposite = [
        gap
        for gap in others
        if gap.column == worst.column and (gap.seen > gap.expected) != (worst.seen > worst.expected)
    ]
    counts = "; ".join(
        f"{gap.seen:,.0f} rows {gap.where}, for which the model expects {gap.expected:,.1f}"
        for gap in (worst, *opposite[:1])
    )
    among = f" (in a random {MOST_ROWS:,} rows)" * sampled
    return (
        f'The share of "{model.response}" {event.words} disagrees with its fitted probability'
        f"{among}: {counts}. Predictions near that limit will be off. "
    ) + _remedy(model, event, worst.column)


def _remedy(model: Model, event: Event, column: str | None) -> str:
    family = model.family
    names = [p.name for p in family.parameters]
    if event.is_mass and "theta" not in names and takes(model, "zero_one_inflated_beta"):
        term = column and (
            f"(1 | {written(column)})" if column in model.groupings else written(column)
        )
        return (
            f'Family "{family.name}" ties the masses to the mean. '
            + advice("{family:zero_one_inflated_beta} gives them parameters of their own")
            + (f', as in "theta ~ {term}" and "p ~ {term}".' if term else ".")
        )
    masses = [name for name in names if name in ("theta", "p")]
    candidates = (
        masses if event.is_mass else filter(None, (family.dispersion, family.location.name))
    )
    ways = [way for name in candidates if column and (way := more_of(model, name, column))]
    if ways:
        text = ", or ".join(ways)
        return f"{text[0].upper()}{text[1:]}."
    return "Look for a missing interaction or predictor, or try another family."


def levels_at_a_limit(model: Model) -> list[str]:
    """The levels of the location's factors that have no row strictly inside y's range."""
    location = model.family.location.name
    if (formula := model.formulas.get(location)) is None:
        return []
    rows, weight = model.observations, model.likelihood_weight
    on_bound = np.isin(rows.kind, (Kind.AT_LOWER, Kind.AT_UPPER))
    limits = {
        "on a bound": on_bound,
        "left-censored": np.isinf(rows.low),
        "right-censored": np.isinf(rows.high),
    }
    if "theta" not in (p.name for p in model.family.parameters):
        # Rows on both bounds hold an ordered beta's mean between them.
        del limits["on a bound"]
        limits["on the lower bound"] = rows.kind == Kind.AT_LOWER
        limits["on the upper bound"] = rows.kind == Kind.AT_UPPER
    notes = []
    for words, at_limit in limits.items():
        found: list[str] = []
        named = np.zeros(len(weight), bool)
        for term in formula.terms if at_limit.any() else ():
            columns = [factor_column(v.node) or v.label for v in term]
            if term and all(map(model.fixed_levels, columns)):
                cells = model.table.groupby(columns, observed=True).ngroup().to_numpy()
                inside, fresh = (np.bincount(cells, weight * ~x) for x in (at_limit, named))
                for cell in np.flatnonzero((inside == 0) & (fresh > 0)):
                    levels = model.table[columns].iloc[np.argmax(cells == cell)]
                    found.append(" and ".join(f'{k} = "{label_of(v)}"' for k, v in levels.items()))
                named |= inside[cells] == 0
        if found:
            notes.append(
                f"Every row with {listing(found)} is {words}, so the data limit {location} there "
                "on one side at most, and its estimate comes from the prior. Do not read it as a "
                "finding. Merge such a level with another, or add rows that were measured inside."
            )
    return notes
