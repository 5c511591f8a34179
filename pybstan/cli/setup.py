"""``pybstan setup``."""

import argparse
import shlex

from pybstan.cli.terminal import GOOD, show
from pybstan.stan.cache import compile_all
from pybstan.stan.process import cores
from pybstan.stan.toolchain import cache_dir, find


def run(_: argparse.Namespace) -> int:
    show(f"Using {find()}.\nCache: {cache_dir()}\nCores: {cores()}")
    settings = shlex.join(f"{name}={value}" for name, value in find().environment.items())
    show(f"To use it from plain cmdstanpy: export {settings}")
    programs = [path.name for path in compile_all()]
    show(f"{len(programs)} programs are ready: {', '.join(programs)}.")
    return GOOD
