"""The saved fits that a subcommand is given."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pybstan as pb
from pybstan.cli.terminal import verdict_code
from pybstan.errors import InputError
from pybstan.results.convergence import assess
from pybstan.results.fitted import InferenceData, groups_of, open_fit


def load_named(paths: Sequence[str]) -> dict[str, InferenceData]:
    """Fits by their files' names, or by their paths where names repeat."""
    if len(set(paths)) < len(paths):
        raise InputError("A fit is given twice. Name each file once.")
    stems = [Path(path).stem for path in paths]
    names = stems if len(set(stems)) == len(stems) else paths
    return {name: pb.load(path) for name, path in zip(names, paths, strict=True)}


def exit_code(fits: Mapping[str, InferenceData]) -> int:
    """Whatever comes from a fit that failed its diagnostics says so."""
    codes = []
    for name, idata in fits.items():
        fit = open_fit(idata)
        verdict = assess(fit.model, groups_of(idata), fit.record.run.details)
        codes.append(verdict_code(verdict.problems, name))
    return max(codes)
