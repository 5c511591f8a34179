"""Default fits of untidy designs: do their intervals cover the truth, and are they sound?"""

import argparse
import time
import zlib

import numpy as np
import pandas as pd

import pybstan as pb
from benchmarks.untidy_designs import KINDS, Trial
from benchmarks.workers import in_parallel

COVERAGE, CONTAMINATED = (0.83, 0.96), "missing-value codes"
MOST_SDS, LEAST_SOUND = 5, 0.97


def simulated(kind: str, family: str, seed: int) -> Trial:
    return KINDS[kind][0](family, np.random.default_rng([seed, zlib.crc32(kind.encode())]))


def outcome(kind: str, family: str, seed: int) -> pd.DataFrame:
    """Per true value: whether its 90% interval holds it, and its distance in posterior sds."""
    trial, began = simulated(kind, family, seed), time.perf_counter()
    idata = pb.fit(trial.formulas, trial.data, seed=seed, progress=False, **trial.arguments)
    seconds, truth = time.perf_counter() - began, pd.Series(trial.truth)
    table, problems = pb.summary(idata, prob=0.9).loc[truth.index], pb.diagnose(idata).problems
    found = {
        "covered": (table["lower"] < truth) & (truth < table["upper"]),
        "sds": (table["mean"] - truth).abs() / table["sd"],
        "coefficient": truth.index.str.contains("_coef"),
    }
    about = {"kind": kind, "family": family, "seed": seed, "seconds": seconds}
    about |= {"sound": not problems, "how": " ".join([idata.attrs["tuning"], *problems])[:200]}
    return pd.DataFrame(found | about)


def summarised(table: pd.DataFrame) -> pd.Series:
    fits, coefficients = table.drop_duplicates(["kind", "seed"]), table[table.coefficient]
    return pd.Series(
        {
            "sets": len(fits),
            "sound": fits.sound.sum(),
            "coverage": coefficients.covered.mean(),
            "sigma's": table.covered[~table.coefficient].mean(),
            "most sds": coefficients.sds[coefficients.sound].max(),
            "median s": fits.seconds.median(),
            "longest s": fits.seconds.max(),
        }
    )


def holds(table: pd.DataFrame) -> bool:
    kinds = table.groupby("kind")[table.columns].apply(summarised)
    most = np.where(kinds.index == CONTAMINATED, 1, COVERAGE[1])
    covers = kinds.coverage.between(COVERAGE[0], most) & kinds["sigma's"].fillna(0.9).between(
        *COVERAGE
    )
    sound = kinds.sound.sum() >= LEAST_SOUND * kinds.sets.sum()
    return bool(covers.all() and sound and kinds["most sds"].max() <= MOST_SDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=200, help="per kind; its families take turns")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--families", nargs="+", help="only these")
    options, tables = parser.parse_args(), []
    jobs = [
        (kind, KINDS[kind][1][seed % len(KINDS[kind][1])], seed)
        for seed in range(options.first_seed, options.first_seed + options.sets)
        for kind in options.kinds
    ]
    for found in in_parallel(outcome, [j for j in jobs if j[1] in (options.families or j)]):
        tables.append(found)
        one = found.loc[found.sds.idxmax()]
        if not one.sound or one.sds > 3.5 or one.seconds > 10:
            print(
                f"{one.kind}, {one.family}, seed {one.seed}: {one.name} is {one.sds:.1f} sds off; "
                f"{one.seconds:.0f} s, {one.how}",
                flush=True,
            )
    table = pd.concat(tables, ignore_index=True)
    for by in (["kind", "family"], "kind"):
        print(table.groupby(by)[table.columns].apply(summarised).round(3).to_string())
    raise SystemExit(not holds(table))


if __name__ == "__main__":
    main()
