"""The table that a subcommand hands to the API: the columns in use, in their types."""

import argparse
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

import pandas as pd

from pybstan.cli.arguments import flag_of, given
from pybstan.cli.reading.cells import as_text, cleaned, typed, without_missing
from pybstan.cli.reading.files import read_cells
from pybstan.cli.reading.folders import Piece, pieces_of
from pybstan.cli.reading.numbers import shown_decimal
from pybstan.cli.reading.options import Reading
from pybstan.cluster.partitions import Partition, Partitioned, joined
from pybstan.errors import InputError
from pybstan.limits import MAX_CELLS
from pybstan.model.columns import columns_in_use, columns_named
from pybstan.model.model import Model, is_stated_factor
from pybstan.model.sample import SAMPLE_ROWS
from pybstan.model.spec import Spec
from pybstan.table.columns import ColumnType, column_of
from pybstan.table.labels import check_grouping, check_spellings


def reading_of(args: argparse.Namespace) -> Reading:
    return Reading(**given(args, *(field.name for field in fields(Reading))))


def table_to_fit(args: argparse.Namespace, spec: Spec) -> pd.DataFrame | Partitioned:
    """The rows of a file or a folder. For one fit by EP, a folder's stay in their files."""
    if both := set(args.factor or ()) & set(args.number or ()):
        raise InputError(f'"{min(both)}" is given to both --factor and --number. Choose one.')
    if Path(args.data).expanduser().is_dir():
        return _folder_to_fit(args, spec)
    wanted = [*columns_named(spec), *_also_read(args)]
    return _typed_to_fit(
        args, spec, read_cells(args.data, reading_of(args), [*dict.fromkeys(wanted)])
    )


def _also_read(args: argparse.Namespace) -> list[str]:
    return [name for own in (args.by, args.pool_by, args.factor, args.number) for name in own or ()]


def _folder_to_fit(args: argparse.Namespace, spec: Spec) -> pd.DataFrame | Partitioned:
    pieces = pieces_of(args.data)
    columns = list(dict.fromkeys(name for one in pieces for name in (*one.columns, *one.keys)))
    wanted = {*columns_in_use(spec, columns, args.by or ()), *_also_read(args)}
    partitions = [
        Partition(f'"{piece.name}"', partial(_piece_to_fit, args, spec, wanted, piece))
        for piece in pieces
    ]
    rows, whole = sum(len(one.rows) for one in pieces), given(args, "report", "lsl", "usl")
    if args.method == "ep" and not args.by and not (whole and rows <= SAMPLE_ROWS):
        if whole:
            raise InputError(
                f"{flag_of(min(whole))} needs all the rows, and a fit of a folder by --method ep "
                "holds only a sample. Save it with --out, and give predict the rows to answer for."
            )
        return Partitioned(columns, lambda _: partitions)
    if rows * len(wanted) > MAX_CELLS:
        raise InputError(
            f'"{args.data}" has {rows:,} rows of {len(wanted)} columns in use, and the limit is '
            f"{MAX_CELLS:,} cells. One fit by --method ep has no such limit."
        )
    tables = []
    for partition in partitions:
        with partition.named():
            tables.append(partition.read())
    return joined(tables, [piece.name for piece in pieces]).rename_axis(["file", "row"])


def _piece_to_fit(
    args: argparse.Namespace, spec: Spec, wanted: Collection[str], piece: Piece
) -> pd.DataFrame:
    """Text stays text, so that the API compares its spellings across the files."""
    cells = piece.cells(wanted)
    for name in wanted:
        column_of(cells, name)
    table = _typed_to_fit(args, spec, cells)
    for name in table.select_dtypes("category"):
        levels = table[name].cat.categories
        stated = name in (args.factor or ()) or is_stated_factor(cells, name)
        if not stated and pd.to_numeric(levels, errors="coerce").hasnans:
            table[name] = table[name].astype(levels.dtype)
    return table


def _typed_to_fit(args: argparse.Namespace, spec: Spec, cells: pd.DataFrame) -> pd.DataFrame:
    reading, by, pools = reading_of(args), args.by or (), args.pool_by or ()
    stated: dict[str, ColumnType] = dict.fromkeys(args.factor or (), "label")
    stated |= dict.fromkeys(args.number or (), "number")
    with _header_advice(cells):
        kinds = columns_in_use(spec, cells.columns, by)
    for name, kind in stated.items():
        column_of(cells, name)
        if kind == "label" and kinds.get(name) == "number":
            raise InputError(f'The model needs numbers in "{name}". Remove it from --factor.')
        if name in kinds:
            kinds[name] = kind
    for name in (*by, *pools):
        kinds.setdefault(name, "label")
    table = typed_table(cells, kinds, reading)
    # The API takes a Categorical's levels as meant, and here every label column is one.
    model = Model(
        replace(
            spec, others=tuple(n for n in table if n not in by), types=dict.fromkeys(table, "label")
        ),
        table,
    )
    for name in dict.fromkeys([*model.labelled, *by, *pools]):
        if isinstance(table[name].dtype, pd.CategoricalDtype) and name not in stated:
            column, way_out = table[name].dropna(), f'pass --factor "{name}"'
            if not is_stated_factor(cells, name):
                check_spellings(column, way_out)
                if name in model.groupings:
                    check_grouping(column, way_out)
    return table


def typed_table(
    cells: pd.DataFrame, kinds: Mapping[str, ColumnType | None], reading: Reading
) -> pd.DataFrame:
    """The named columns in the file's order. The others are never looked at."""
    with _header_advice(cells):
        columns = {name: column_of(cells, name) for name in kinds}
    reading, stored_types = replace(reading, sep=cells.attrs.get("sep")), cells.index.name == "row"
    texts = (
        without_missing(cleaned(top[[isinstance(cell, str) for cell in top]], reading))
        for top in (columns[n].iloc[:2000] for n in kinds if kinds[n] in (None, "number", "end"))
    )
    shown = {shown_decimal(text, reading) for text in texts} - {None}
    decimal = shown.pop() if len(shown) == 1 else None
    table = pd.DataFrame(
        {
            n: typed(columns[n], kinds[n], reading, decimal, stored_types)
            for n in cells
            if n in kinds
        },
        index=cells.index,
    )
    if reading.percent == "number":
        _check_percent_signs(cells, table)
    return table


def _check_percent_signs(cells: pd.DataFrame, table: pd.DataFrame) -> None:
    """Percentages that have lost their format are shares, a hundredth of what the flag expects."""
    numbers = table.select_dtypes(float)
    shares = [n for n, x in numbers.items() if x.dropna().between(0, 1).all() and (x % 1 > 0).any()]
    if shares and not any(as_text(cells[n]).str.contains("%").any() for n in numbers):
        raise InputError(
            f'--percent number finds no percentage, and column "{shares[0]}" lies between 0 and 1, '
            "as shares do. Format its cells as percentages, or remove --percent to read the "
            "numbers as they stand."
        )


@contextmanager
def _header_advice(cells: pd.DataFrame) -> Iterator[None]:
    """A column that is not found can mean that the cells were not told apart."""
    try:
        yield
    except InputError as error:
        if error.column is None or "sep" not in cells.attrs or cells.shape[1] > 2:
            raise
        error.args = (f"{error} If another mark separates the cells, pass --sep.",)
        raise
