"""``pybstan compare``."""

import argparse

import pybstan as pb
from pybstan.cli.outputs import as_json, check_outputs, write
from pybstan.cli.saved import exit_code, load_named
from pybstan.cli.terminal import show
from pybstan.cli.writing import format_of, write_table
from pybstan.errors import InputError


def run(args: argparse.Namespace) -> int:
    if len(args.fits) < 2:
        raise InputError("compare needs two or more saved fits.")
    check_outputs(args.fits, args.out)
    form, fits = format_of(args.out), load_named(args.fits)
    table = pb.compare(fits)
    if args.out is not None:
        write_table(table.reset_index(names="fit"), args.out, form)
    if args.json:
        write(as_json(table.to_dict("index")))
    else:
        show(table.to_string(float_format="{:.2f}".format))
    return exit_code(fits)
