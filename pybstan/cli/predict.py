"""``pybstan predict``."""

import argparse

import pandas as pd

import pybstan as pb
from pybstan.cli.arguments import given
from pybstan.cli.outputs import check_outputs
from pybstan.cli.reading.cells import as_levels, as_text
from pybstan.cli.reading.files import read_cells
from pybstan.cli.reading.table import reading_of, typed_table
from pybstan.cli.saved import exit_code, load_named
from pybstan.cli.writing import TYPED_FORMATS, beside, check_room, format_of, write_table
from pybstan.model.model import Model
from pybstan.model.new_rows import lacking_columns
from pybstan.results.fitted import InferenceData, open_fit

_PLAIN_NUMBER = r"|-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?"
_ASKED_BY = {
    "probability": ("below", "above"),
    "quantile": ("q", "return_period", "predictive"),
    "capability": ("lsl", "usl"),
}


def run(args: argparse.Namespace) -> int:
    check_outputs([args.fit, args.data], args.out)
    form = format_of(args.out, bool(args.json))
    fits = load_named([args.fit])
    (idata,) = fits.values()
    model = open_fit(idata).model
    cells, new = (model.table, None) if args.data is None else _new_rows(args, model)
    check_room(form, *cells.shape)
    results = _results(args, idata, new).reset_index(drop=True)
    if form in TYPED_FORMATS and new is not None:
        cells = _with_values(cells, new, others=form != ".json")
    write_table(beside(cells, results), args.out, form, args.sep or ",", args.decimal or ".")
    return exit_code(fits)


def _new_rows(args: argparse.Namespace, model: Model) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The file's cells, and the columns that the fit needs in the types that it knows."""
    reading, grouped = reading_of(args), args.groups is None
    # The response is not needed, but it helps to find the header.
    wanted = [*model.predictors(grouped), *model.spec.bound_columns] or [model.response]
    cells = read_cells(args.data, reading, wanted)
    kinds = model.new_types(cells.columns, grouped)
    with lacking_columns(cells):
        new = typed_table(cells, kinds, reading)
    for name in (name for name, kind in kinds.items() if kind == "label"):
        new[name] = as_levels(new[name], cells[name], model.table[name].cat.categories)
    return cells, new


def _results(
    args: argparse.Namespace, idata: InferenceData, new: pd.DataFrame | None
) -> pd.DataFrame:
    common = given(args, "prob", "groups", "progress")
    tables = [
        getattr(pb, call)(idata, new, **asked, **common).rename(
            columns={end: f"{call}_{end}" for end in ("lower", "upper")}
        )
        for call, flags in _ASKED_BY.items()
        if (asked := given(args, *flags))
    ]
    results = pd.concat(tables or [pb.predict(idata, new, **common)], axis=1)
    return results.loc[:, ~results.columns.duplicated(keep="last")]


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
