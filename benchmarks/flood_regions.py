"""100-year floods from pooled thresholds, against the truth and separate fits, by simulation."""

import argparse

import pandas as pd

import pybstan as pb
from benchmarks.workers import percentages
from tests.series import region

POOLED = ["y ~ (1 | site)", "threshold ~ (1 | site)"]
SITES, APART = 20, 4
"""Those of a region that are gauged, and how many of them also get a fit of their own."""
REGIONS = {
    "alike": ({"sigma": 0.3, "multiple": 0}, POOLED),
    "unlike": ({"sigma": 0.5, "multiple": 0.5, "unlike": 0.15}, POOLED),
    "sigma pooled too": ({"sigma": 0.5, "multiple": 0.3}, [*POOLED, "sigma ~ (1 | site)"]),
}


def errors(name: str, seed: int) -> dict[str, float]:
    truth, formulas = REGIONS[name]
    data, true = region(seed, SITES + 1, **truth)
    options = {"family": "ln3", "seed": seed, "progress": False}
    idata = pb.fit(formulas, data[data.site != true.index[-1]], **options)
    asked = {"return_period": 100, "prob": 0.9, "progress": False}
    found = pb.quantile(idata, pd.DataFrame({"site": true.index}, true.index), **asked)
    error, inside = found["quantile"] / true - 1, true.between(found["lower"], found["upper"])
    apart = [
        pb.quantile(pb.fit("y ~ 1", data[data.site == site], **options), **asked)["quantile"].iloc[
            0
        ]
        for site in true.index[:APART]
    ]
    return {
        "bias": error[:SITES].mean(),
        "covered": inside[:SITES].mean(),
        "ungauged, covered": inside.iloc[-1],
        "absolute error": error[:APART].abs().mean(),
        "of separate fits": (apart / true[:APART] - 1).abs().mean(),
        "sound": pb.diagnose(idata, progress=False).ok,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=30, help="per kind of region")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    found = percentages(errors, REGIONS, args.sets, args.seed)
    print(found.groupby(level=0, sort=False).agg(["mean", "sem"]).round(1).to_string())


if __name__ == "__main__":
    main()
