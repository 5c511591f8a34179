"""Which columns a model will read, known before any row is."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from pybstan.model.formula import parse_formula
from pybstan.model.model import Model, _column_types
from pybstan.model.spec import Spec
from pybstan.model.table import ColumnType, column_of


def columns_in_use(
    spec: Spec, names: Iterable[object], by: Iterable[str] = ()
) -> dict[str, ColumnType | None]:
    """Each column's type, or None where its values decide. "." leaves out the columns `by`.

    This also checks the formulas and links against the family.
    """
    empty = pd.DataFrame(columns=[str(name) for name in names], dtype=float)
    response = parse_formula(spec.formulas[0], ["."]).target
    numbers = [response, *spec.bound_columns, spec.weights, spec.resolution]
    fixed: dict[str, ColumnType] = {name: "number" for name in numbers if isinstance(name, str)}
    if spec.censored is not None:
        fixed[spec.censored] = "label"
    for name in (*fixed, *by):
        column_of(empty, name)
    others = tuple(name for name in empty.columns if name not in (*fixed, *by))
    model = Model(replace(spec, others=others), empty)
    _ = model.links
    found = _column_types(model.formulas.values(), empty)
    return {name: kind if kind == "label" else None for name, kind in found.items()} | fixed
