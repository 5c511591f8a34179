"""`groups=`: which groupings keep their own effects, and what stands in for the others."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal, get_args

import pandas as pd

from pybstan.errors import advice, listing, unknown
from pybstan.model.model import Model

Groups = Literal["average", "typical", "fitted"] | None
POPULATION, TYPICAL, OWN = "population of groups", "typical group", "each row's own group"


@dataclass(frozen=True)
class Reading:
    """The groupings that are `left_out` are integrated over if `average`, and else set to zero."""

    left_out: tuple[str, ...] = ()
    average: bool = False
    # For results: empty if the model has no groups.
    words: str = ""
    # Whether the rows are conditioned on their series: empty if the model has no ar().
    past: str = ""

    @property
    def attrs(self) -> dict[str, str]:
        return {name: text for name, text in (("groups", self.words), ("past", self.past)) if text}


def reading_of(model: Model, groups: Groups, named: Collection[str] | None) -> Reading:
    """By default a grouping keeps its effects if its columns are `named`. None names them all."""
    valid = get_args(get_args(Groups)[0])
    if groups is not None and not (isinstance(groups, str) and groups in valid):
        raise unknown(advice("value of {groups}:"), groups, (*valid, None))
    if not (columns := model.group_columns):
        return Reading()
    if groups == "typical":
        return Reading(tuple(columns), False, TYPICAL)
    if groups == "fitted" or (groups is None and named is None):
        return Reading((), False, OWN)
    given, fixed = set(() if groups else named or ()), set(model.predictors(grouping=False))
    # A predictor alone names no group: "machine" leaves (1 | worker:machine) to the population.
    own = [name for name, by in columns.items() if given & set(by) and given | fixed >= set(by)]
    left_out = tuple(name for name in columns if name not in own)
    if not own or not left_out:
        return Reading(left_out, not own, OWN if own else POPULATION)
    return Reading(left_out, True, f"own {listing(own)}; population of {listing(left_out)}")


def enclosing(model: Model, names: Iterable[str]) -> list[str]:
    """The groupings in which those among `names` are nested, as regions are of districts."""
    inner = [name for name in names if name in model.groupings]
    if not inner:
        return []
    others = [n for n in model.groupings if n not in (*inner, *model.predictors(grouping=False))]
    counts: pd.DataFrame = model.table.groupby(inner, observed=True)[others].nunique()
    return [name for name in others if counts[name].max() == 1]


def in_words(reading: str) -> str:
    """A sentence on a result's reading, if it has one."""
    if reading == POPULATION:
        return "The figures are for the population of groups, future ones included."
    return f"Groups are read as: {reading}." * bool(reading)
