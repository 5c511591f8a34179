"""``pybstan window``."""

import argparse

import pandas as pd

import pybstan as pb
from pybstan.cli.arguments import given
from pybstan.cli.questions import Question
from pybstan.cli.terminal import complain
from pybstan.table.columns import rows_named


def run(args: argparse.Namespace) -> int:
    question = Question.of(args)
    cells, new = question.rows(without=args.column)
    options = given(args, "below", "above", "risk", "groups", "past", "progress")
    table = pb.window(question.idata, args.column, new, **options)
    if new is None:
        if table.empty:
            complain("No setting in the fitted range is safe.")
        return question.write_rows(pd.DataFrame(index=table.index), None, table)
    if (unsafe := ~new.index.isin(table.index)).any():
        complain(f"No setting in the fitted range is safe in {rows_named(new.index, unsafe)}.")
    return question.write_rows(cells.loc[table.index], new.loc[table.index], table)
