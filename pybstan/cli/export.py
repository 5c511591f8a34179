"""``pybstan export``."""

import argparse

from cmdstanpy import write_stan_json

from pybstan.cli.outputs import check_outputs, write
from pybstan.cli.terminal import GOOD, show
from pybstan.errors import InputError
from pybstan.many.folder import made_folder
from pybstan.results.fitted import open_fit
from pybstan.results.storage import load, replacing
from pybstan.stan.export import exported


def run(args: argparse.Namespace) -> int:
    check_outputs([args.fit], args.out, folder=True)
    code, data = exported(open_fit(load(args.fit)))
    program, numbers = (made_folder(args.out) / name for name in ("model.stan", "data.json"))
    check_outputs([args.fit], str(program), str(numbers))
    # An exported program is there to be edited, so another text under its name is the user's work.
    if program.exists() and program.read_bytes() != code.encode():
        raise InputError(
            f'"{program}" holds another program, which may have your edits. Remove it, or choose '
            "another folder."
        )
    with replacing(numbers) as scratch:
        write_stan_json(str(scratch), data)
    write(code.encode(), str(program))
    show(f"Wrote {program} and {numbers}.")
    return GOOD
