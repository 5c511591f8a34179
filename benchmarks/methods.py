"""Every method against a long NUTS run: it must agree, or fail `diagnose`."""

import argparse
import time

import numpy as np
import pandas as pd

import pybstan as pb
from benchmarks.workers import in_parallel
from tests.cases import CASES
from tests.checks import sd_errors

METHODS = {
    "nuts": {},
    "laplace": {},
    "pathfinder": {},
    "advi": {},
    "advi fullrank": {"algorithm": "fullrank"},
    "metropolis": {},
    "gibbs": {},
    "em": {},
    "ep": {},
}
HARD = ("funnel: 8 groups of 3", "ln3 on 15 rows", "overlapping mixture")


def model(name: str, seed: int):
    if name in CASES:
        return CASES[name].formula, CASES[name].simulate(300, seed), CASES[name].arguments
    if name == HARD[2]:
        rng = np.random.default_rng(seed)
        mu = rng.choice([0.42, 0.55], 150)
        return (
            "y ~ 1",
            pd.DataFrame({"y": rng.beta(25 * mu, 25 * (1 - mu))}),
            {"family": "beta_mixture"},
        )
    case = CASES["ln3" if "ln3" in name else "beta"]
    if name == HARD[1]:
        return "y ~ x", case.simulate(15, seed), case.arguments
    rows, sd = (24, 0.2) if name == HARD[0] else (300, 0.5)
    return "y ~ x + (1 | g)", case.simulate(rows, seed, sd), case.arguments


def row(name: str, seed: int) -> tuple[list[str], int]:
    """A line of the table, and how many of its cells are wrong in silence."""
    formula, data, options = model(name, seed)
    options |= {"progress": False}
    long = pb.fit(formula, data, draws=5000, seed=seed + 1, **options)
    truth, cells, wrong = (
        pb.summary(long),
        [name + ("" if pb.diagnose(long).ok else " (long run warns)")],
        0,
    )
    for method, own in METHODS.items():
        began = time.perf_counter()
        try:
            idata = pb.fit(formula, data, method=method.split()[0], seed=seed, **own, **options)
        except pb.InputError:
            cells.append("")
            continue
        seconds, found = time.perf_counter() - began, pb.summary(idata)
        if not pb.diagnose(idata).ok:
            cells.append("fails `diagnose`")
            continue
        means, sds = ((found[c] - truth[c]).abs() / truth["sd"] for c in ("mean", "sd"))
        errors = np.hypot(found["mcse"], truth["mcse"]), np.hypot(sd_errors(idata), sd_errors(long))
        agrees = all(
            (gap <= 0.1 + 3 * error / truth["sd"]).all()
            for gap, error in zip((means, sds), errors, strict=True)
        )
        wrong += not agrees
        cells.append(
            f"{'' if agrees else 'WRONG '}{seconds:.1f} s, {means.max():.2f}, {sds.max():.0%}"
        )
    return cells, wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--hard", action="store_true", help="only the hard models")
    given = parser.parse_args()
    names = HARD if given.hard else (*CASES, "beta, 8 groups", "ln3, 8 groups", *HARD)
    print(f"| model | {' | '.join(METHODS)} |\n{'|---' * (len(METHODS) + 1)}|")
    silent = 0
    for cells, wrong in in_parallel(row, [(name, seed) for name in names for seed in given.seeds]):
        print(f"| {' | '.join(cells)} |", flush=True)
        silent += wrong
    print(f"{silent} wrong in silence")
    raise SystemExit(silent > 0)


if __name__ == "__main__":
    main()
