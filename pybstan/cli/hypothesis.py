"""``pybstan hypothesis``."""

import argparse

import pybstan as pb
from pybstan.cli.arguments import given
from pybstan.cli.questions import Question


def run(args: argparse.Namespace) -> int:
    question = Question.of(args)
    table = pb.hypothesis(question.idata, args.statements, **given(args, "prob"))
    return question.write_labelled(table, "hypothesis")
