"""``pybstan predict``."""

import argparse
from pathlib import Path

import pandas as pd

import pybstan as pb
from pybstan.cli.arguments import given
from pybstan.cli.cells import as_levels
from pybstan.cli.files import read_cells
from pybstan.cli.outputs import as_csv, as_json, check_outputs, write
from pybstan.cli.saved import exit_code, load_named
from pybstan.cli.table import reading_of, typed_table
from pybstan.model.model import Model
from pybstan.results.fitted import InferenceData, open_fit

_ASKED_BY = {
    "probability": ("below", "above"),
    "quantile": ("q", "return_period", "predictive"),
    "capability": ("lsl", "usl"),
}


def run(args: argparse.Namespace) -> int:
    check_outputs([args.fit, args.data], args.out)
    fits = load_named([args.fit])
    (idata,) = fits.values()
    model = open_fit(idata).model
    cells, new = (model.table, None) if args.data is None else _new_rows(args, model)
    results = _results(args, idata, new).reset_index(drop=True)
    suffix = Path(args.out or "").suffix.lower()
    if args.json or suffix == ".json":
        shown = cells if new is None else _with_values(cells, new)
        write(as_json(_beside(shown, results).to_dict("records")), args.out)
    else:
        sep = "\t" if suffix == ".tsv" else args.sep or ","
        write(as_csv(_beside(cells, results), sep, args.decimal or "."), args.out)
    return exit_code(fits)


def _new_rows(args: argparse.Namespace, model: Model) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The file's cells, and the columns that the fit needs in the types that it knows."""
    reading = reading_of(args)
    cells = read_cells(args.data, reading)
    kinds = model.new_types(cells.columns, args.groups is None)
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
    return pd.concat(tables or [pb.predict(idata, new, **common)], axis=1)


def _with_values(cells: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    shown = cells.copy()
    shown[new.columns] = new
    return shown


def _beside(inputs: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """The results keep their names. An input column whose name is taken gets a prefix."""
    taken, names = set(results.columns), []
    for name in inputs.columns:
        while name in taken:
            name = f"input_{name}"
        taken.add(name)
        names.append(name)
    return pd.concat([inputs.set_axis(names, axis=1).reset_index(drop=True), results], axis=1)
