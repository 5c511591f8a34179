"""``pybstan effects``."""

import argparse

import pybstan as pb
from pybstan.cli.arguments import given
from pybstan.cli.questions import Question


def run(args: argparse.Namespace) -> int:
    question = Question.of(args)
    kind = question.model.spec.types.get(args.column)
    # A factor is set to each level, so the rows need not have it.
    _, new = question.rows(
        without=args.column
        * (kind in ("label", "flag") and args.column not in (args.pool_by or ()))
    )
    options = given(args, "pairs", "below", "above", "weights", "prob", "groups", "progress")
    options |= {k: v if len(v) > 1 else v[0] for k, v in given(args, "q", "return_period").items()}
    table = pb.effects(question.idata, args.column, new, by=args.pool_by, **options)
    return question.write_labelled(table, "label")
