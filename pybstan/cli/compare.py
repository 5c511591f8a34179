"""``pybstan compare``."""

import argparse

import pybstan as pb
from pybstan.cli.outputs import as_json, write
from pybstan.cli.saved import exit_code, load_named
from pybstan.cli.terminal import show
from pybstan.errors import InputError


def run(args: argparse.Namespace) -> int:
    if len(args.fits) < 2:
        raise InputError("compare needs two or more saved fits.")
    fits = load_named(args.fits)
    table = pb.compare(fits)
    if args.json:
        write(as_json(table.to_dict("index")))
    else:
        show(table.to_string(float_format="{:.2f}".format))
    return exit_code(fits)
