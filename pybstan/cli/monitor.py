"""``pybstan monitor``."""

import argparse
from dataclasses import replace

import pybstan as pb
from pybstan.cli.arguments import given
from pybstan.cli.questions import Question
from pybstan.cli.terminal import ALARM, complain
from pybstan.model.model import special_columns
from pybstan.table.columns import rows_named


def run(args: argparse.Namespace) -> int:
    question = Question.of(args)
    spec = replace(question.model.spec, weights=None)
    cells, new = question.rows(optional=special_columns(spec, [question.model.response]))
    table = pb.monitor(question.idata, new, **given(args, "risk", "groups", "past", "progress"))
    code = question.write_rows(cells, new, table)
    if not table["alarm"].any():
        return code
    complain(f"Alarm in {rows_named(table.index, table['alarm'].to_numpy())}.")
    return ALARM
