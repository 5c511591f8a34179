"""Expectation propagation against NUTS on 100,000 simulated rows, for each family that it serves.

It fails if a mean is over 0.1 posterior sd away, an sd over 10%, or a fit fails its checks.
"""

import argparse
import time

import dask.dataframe as dd

import pybstan as pb
from tests.cases import CASES
from tests.fleet import SERVED, gaps, untidy


def designs(family: str, rows: int, seed: int):
    case = CASES[family]
    yield "plain", "y ~ x", case.simulate(rows, seed), case.arguments
    yield "untidy", *untidy(family, rows, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--families", nargs="+", choices=SERVED, default=SERVED)
    given, wrong = parser.parse_args(), 0
    print("| family | design | NUTS, s | table | s | rounds | k-hat | mean, sds | sd |")
    for family in given.families:
        for design, formula, data, options in designs(family, given.rows, given.seed):
            options, began = options | {"progress": False}, time.perf_counter()
            truth = pb.fit(formula, data, seed=given.seed + 1, **options)
            start = f"| {family} | {design} | {time.perf_counter() - began:.0f}"
            tables = {"pandas": data} | (
                {"Dask": dd.from_pandas(data, 8)} if design != "plain" else {}
            )
            for name, table in tables.items():
                began = time.perf_counter()
                idata = pb.fit(formula, table, method="ep", shards=8, seed=given.seed, **options)
                seconds, (mean, sd) = time.perf_counter() - began, gaps(idata, truth)
                holds = mean < 0.1 and sd < 0.1 and pb.diagnose(idata, progress=False).ok
                wrong += not holds
                print(
                    f"{start} | {name} | {seconds:.0f} | {idata.attrs['rounds']} | "
                    f"{idata.attrs['k_hat']:.2f} | {mean:.3f} | {sd:.1%} |",
                    *["WRONG"] * (not holds),
                    flush=True,
                )
    raise SystemExit(wrong > 0)


if __name__ == "__main__":
    main()
