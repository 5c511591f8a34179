"""Which columns a model will read, known before any row is."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from pybstan.formula.algebra import parse_formula
from pybstan.model.model import Model, column_types, special_columns
from pybstan.model.spec import Spec
from pybstan.table.columns import ColumnType, column_of


def columns_named(spec: Spec) -> list[str]:
    """The columns that the formulas and options name, but for those that "." stands for."""
    formulas = (parse_formula(text, ["."]) for text in spec.formulas)
    return [*special_columns(spec, ()), *(name for one in formulas for name in one.names)]


def columns_in_use(
    spec: Spec, names: Iterable[object], by: Iterable[str] = ()
) -> dict[str, ColumnType | None]:
    """Each column's type, or None where its values decide. "." leaves out the columns `by`.

    This also checks the formulas and links against the family.
    """
    empty = pd.DataFrame(columns=[str(name) for name in names], dtype=float)
    fixed = special_columns(spec, empty.columns)
    for name in (*fixed, *by):
        column_of(empty, name)
    others = tuple(name for name in empty.columns if name not in (*fixed, *by))
    model = Model(replace(spec, others=others), empty)
    found = column_types(model, empty)
    # A column that is only subtracted stays, so that the fit can tell it from a misspelling.
    named = [name for formula in model.formulas.values() for name in formula.names]
    kinds: dict[str, ColumnType | None] = dict.fromkeys(named, "label")
    return kinds | {name: kind if kind == "label" else None for name, kind in found.items()} | fixed
