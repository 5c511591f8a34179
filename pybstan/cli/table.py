"""The table that a subcommand hands to the API: the columns in use, in their types."""

import argparse
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields

import pandas as pd

from pybstan.cli.arguments import given
from pybstan.cli.cells import typed
from pybstan.cli.files import Reading, header_advice, read_cells
from pybstan.errors import InputError
from pybstan.many.columns import columns_in_use
from pybstan.model.spec import Spec
from pybstan.table.columns import ColumnType, column_of


def reading_of(args: argparse.Namespace) -> Reading:
    return Reading(**given(args, *(field.name for field in fields(Reading))))


def table_to_fit(args: argparse.Namespace, spec: Spec) -> pd.DataFrame:
    reading, by = reading_of(args), args.by or ()
    cells = read_cells(args.data, reading)
    with _header_advice(cells):
        kinds = columns_in_use(spec, cells.columns, by)
    if both := set(args.factor or ()) & set(args.number or ()):
        raise InputError(f'"{min(both)}" is given to both --factor and --number. Choose one.')
    stated: dict[str, ColumnType] = dict.fromkeys(args.factor or (), "label")
    stated |= dict.fromkeys(args.number or (), "number")
    for name, kind in stated.items():
        column_of(cells, name)
        if kind == "label" and kinds.get(name) == "number":
            raise InputError(f'The model needs numbers in "{name}". Remove it from --factor.')
        if name in kinds:
            kinds[name] = kind
    for name in by:
        kinds.setdefault(name, "label")
    return typed_table(cells, kinds, reading)


def typed_table(
    cells: pd.DataFrame, kinds: Mapping[str, ColumnType | None], reading: Reading
) -> pd.DataFrame:
    """The named columns in the file's order. The others are never looked at."""
    with _header_advice(cells):
        columns = {name: column_of(cells, name) for name in kinds}
    stored_types = cells.index.name == "row"
    return pd.DataFrame(
        {n: typed(columns[n], kinds[n], reading, stored_types) for n in cells if n in kinds},
        index=cells.index,
    )


@contextmanager
def _header_advice(cells: pd.DataFrame) -> Iterator[None]:
    """A column that is not found often means that the header was not."""
    try:
        yield
    except InputError as error:
        if (lacking := error.column) is None:
            raise
        if alike := [name for name in cells if name.casefold() == lacking.casefold()]:
            way_out = f'Letter case counts: write "{alike[0]}".'
            raise InputError(f'Unknown column "{lacking}". {way_out}') from None
        advice = header_advice(" ".join(cells.columns)) if cells.index.name == "line" else ""
        raise InputError(f"{error} {advice}".strip()) from None
