"""``pybstan setup``."""

import argparse
import shlex

from pybstan.cli.terminal import GOOD, show
from pybstan.stan.cache import compile_all, prebuilt, programs
from pybstan.stan.process import cores
from pybstan.stan.toolchain import cache_dir, find


def run(args: argparse.Namespace) -> int:
    if args.cmdstan or not all(map(prebuilt, programs())):
        settings = shlex.join(f"{name}={value}" for name, value in find().environment.items())
        show(f"Using {find()}.\nCache: {cache_dir()}")
        show(f"To use it from plain cmdstanpy: export {settings}")
    else:
        show("The programs came compiled, so fitting needs no CmdStan.")
    ready = [path.name for path in compile_all()]
    show(f"Cores: {cores()}\n{len(ready)} programs are ready: {', '.join(ready)}.")
    return GOOD
