"""``pybstan report``."""

import argparse

import pybstan as pb
from pybstan.cli.arguments import given
from pybstan.cli.outputs import check_extension, check_limits, check_outputs
from pybstan.cli.questions import check_held
from pybstan.cli.saved import exit_code, load_named
from pybstan.results.fitted import open_fit


def run(args: argparse.Namespace) -> int:
    check_limits(args.lsl, args.usl)
    check_outputs(args.fits, args.out)
    check_extension(args.out, "an HTML page", [".html"])
    fits = load_named(args.fits)
    subject = fits if len(fits) > 1 else next(iter(fits.values()))
    for idata in fits.values():
        check_held(open_fit(idata).model, args.pool_by or [])
    pb.report(subject, args.out, by=args.pool_by, **given(args, "lsl", "usl", "title"))
    return exit_code(fits)
