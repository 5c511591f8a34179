"""``pybstan predict``."""

import argparse
from typing import Any

import pandas as pd

import pybstan as pb
from pybstan.cli.arguments import given
from pybstan.cli.questions import READINGS, Question
from pybstan.cli.writing import check_room
from pybstan.errors import InputError
from pybstan.results.fitted import InferenceData

_ASKED_BY = {
    "probability": ("below", "above"),
    "quantile": ("q", "return_period", "predictive"),
    "capability": ("lsl", "usl"),
    "tolerance": ("content",),
}


def run(args: argparse.Namespace) -> int:
    question, common = Question.of(args), given(args, "prob", "groups", "progress")
    cells, new = question.rows()
    if args.r_squared:
        if given(args, *(x for own in _ASKED_BY.values() for x in own), "pool_by", "weights"):
            raise InputError("--r-squared is one figure for all the rows. Ask for it alone.")
        return question.write_labelled(pb.r_squared(question.idata, new, **common), "response")
    common |= given(args, "past")
    if pooled := bool(given(args, "pool", "pool_by", "weights")):
        common |= {"by": args.pool_by or True, "weights": args.weights}
    else:
        check_room(question.form, *cells.shape)
    tables = [
        table
        for call, flags in _ASKED_BY.items()
        if (asked := given(args, *flags))
        for table in _results(call, question.idata, new, asked | common)
    ]
    tables = tables or [pb.predict(question.idata, new, **common)]
    results = pd.concat(tables, axis=1)
    results = results.loc[:, ~results.columns.duplicated(keep="last")]
    for name in READINGS:
        if readings := dict.fromkeys(table.attrs[name] for table in tables if name in table.attrs):
            results.attrs[name] = " / ".join(readings)
    return (
        question.write_labelled(results, "pool")
        if pooled
        else question.write_rows(cells, new, results)
    )


def _results(
    call: str, idata: InferenceData, new: Any, options: dict[str, Any]
) -> list[pd.DataFrame]:
    """A table for each level of a quantile. Several have it in their columns' names."""
    name = next((name for name in ("q", "return_period") if name in options), None)
    tables, levels = [], list(dict.fromkeys(options[name])) if name else [None]
    for level in levels:
        stem = f"{call}_{level:.12g}" if len(levels) > 1 else call
        table = getattr(pb, call)(idata, new, **(options | ({name: level} if name else {})))
        names = {call: stem} | {end: f"{stem}_{end}" for end in ("lower", "upper")}
        tables.append(table.rename(columns=names))
    return tables
