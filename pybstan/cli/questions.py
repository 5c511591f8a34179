"""What the subcommands share that ask a saved fit about some rows and write a table."""

import argparse
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from pybstan.cli.arguments import given
from pybstan.cli.outputs import check_outputs
from pybstan.cli.reading.cells import as_levels, as_text
from pybstan.cli.reading.files import read_cells
from pybstan.cli.reading.table import reading_of, typed_table
from pybstan.cli.saved import exit_code, load_named
from pybstan.cli.writing import TYPED_FORMATS, beside, check_room, format_of, write_table
from pybstan.errors import InputError, listing
from pybstan.model.model import Model
from pybstan.model.new_rows import lacking_columns
from pybstan.results.fitted import InferenceData, open_fit
from pybstan.table.columns import ColumnType

READINGS = ("groups", "past")
"""The attributes of a result that are written as columns."""
_PLAIN_NUMBER = r"|-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?"


@dataclass(frozen=True)
class Question:
    args: argparse.Namespace
    form: str
    fits: dict[str, InferenceData]

    @classmethod
    def of(cls, args: argparse.Namespace) -> Question:
        check_outputs([args.fit, getattr(args, "data", None)], args.out)
        return cls(args, format_of(args.out, bool(args.json)), load_named([args.fit]))

    @property
    def idata(self) -> InferenceData:
        return next(iter(self.fits.values()))

    @property
    def model(self) -> Model:
        return open_fit(self.idata).model

    def rows(
        self, without: str = "", optional: Mapping[str, ColumnType] | None = None
    ) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        """The file's cells, and the columns that the fit needs in the types that it knows.

        Columns of groups, those of ar() and the `optional` ones are read if they are there.
        """
        args, model = self.args, self.model
        pooling: dict[str, ColumnType] = dict.fromkeys(
            getattr(args, "pool_by", None) or (), "label"
        )
        pooling |= dict.fromkeys(given(args, "weights").values(), "number")
        if args.data is None:
            check_held(model, list(pooling))
            return model.table, None
        reading, types = reading_of(args), model.spec.types
        kinds = pooling | {
            name: types[name] for name in model.needed(model.group_columns) if name != without
        }
        # The response is not needed, but it helps to find the header.
        wanted = [*kinds, *(model.groupings if args.groups is None else ())]
        wanted += [*model.series_columns, *(optional or ())]
        cells = read_cells(args.data, reading, wanted or [model.response])
        further = {name: types[name] for name in model.groupings if args.groups in (None, "fitted")}
        further |= {name: types[name] for name in model.series_columns}
        if model.spec.weights and (
            pooling or args.command == "effects" or given(args, "pool", "r_squared")
        ):
            further[model.spec.weights] = "number"
        kinds |= {
            name: kind for name, kind in (further | dict(optional or {})).items() if name in cells
        }
        with lacking_columns(cells):
            new = typed_table(cells, kinds, reading)
        for name in (
            name for name in {*model.needed(), *model.series_columns} if kinds.get(name) == "label"
        ):
            new[name] = as_levels(new[name], cells[name], model.table[name].cat.categories)
        return cells, new

    def write_rows(
        self, cells: pd.DataFrame, new: pd.DataFrame | None, results: pd.DataFrame
    ) -> int:
        """Write the results beside their rows, and return the exit code."""
        if self.form in TYPED_FORMATS and new is not None:
            cells = _with_values(cells, new, others=self.form != ".json")
        results = results.assign(**{x: results.attrs[x] for x in READINGS if x in results.attrs})
        check_room(self.form, *cells.shape)
        table = beside(cells, results.reset_index(drop=True))
        write_table(table, self.args.out, self.form, **given(self.args, "sep", "decimal"))
        return exit_code(self.fits)

    def write_labelled(self, results: pd.DataFrame, unnamed: str) -> int:
        """Write results with their index as the first columns."""
        names = [name or unnamed for name in results.index.names]
        return self.write_rows(
            results.index.to_frame(index=False).set_axis(names, axis=1), None, results
        )


def check_held(model: Model, names: list[str]) -> None:
    if absent := [name for name in names if name not in model.table]:
        raise InputError(
            f'The fit does not hold the column "{absent[0]}"; it has '
            f"{listing(list(model.table), 40)}. Give predict a file of rows with that column."
        )


def _with_values(cells: pd.DataFrame, new: pd.DataFrame, others: bool) -> pd.DataFrame:
    """The columns in use as their values and, with `others`, any other that holds plain numbers."""
    shown = cells.copy()
    for j, (name, column) in enumerate(cells.items()):
        if name in new:
            shown.isetitem(j, new[name])
        elif cells.index.name == "line":
            text = as_text(column)
            plain = others and text.str.fullmatch(_PLAIN_NUMBER).all()
            shown.isetitem(j, text.mask(text == "", "nan").astype(float) if plain else text)
    return shown
