"""``pybstan setup``."""

import argparse

from pybstan.cli.terminal import GOOD, show
from pybstan.stan.cache import compile_all
from pybstan.stan.process import cores
from pybstan.stan.toolchain import cache_dir, find


def run(_: argparse.Namespace) -> int:
    show(f"Using {find()}.\nCache: {cache_dir()}\nCores: {cores()}")
    programs = [path.name for path in compile_all()]
    show(f"{len(programs)} programs are ready: {', '.join(programs)}.")
    return GOOD
