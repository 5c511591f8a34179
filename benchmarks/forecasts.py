"""How often the 90% intervals of ar() hold a slope and later values. The data are simulated."""

import argparse

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import pybstan as pb
from benchmarks.workers import percentages
from tests.series import scores

SLOPE, AR, HORIZONS = 0.3, 0.8, (1, 10)
FAMILIES = {
    "beta": (lambda eta: stats.beta(20 * expit(eta), 20 * expit(-eta)), (0, 1)),
    "truncated_normal": (lambda eta: stats.truncnorm(-1 - eta, np.inf, eta), (-1, None)),
    "ln3": (lambda eta: stats.lognorm(0.5, 5, np.exp(eta)), None),
}


def simulated(family: str, rows: int, seed: int) -> pd.DataFrame:
    """The predictor is autocorrelated too, as it must be to mislead a model of independent rows."""
    rng = np.random.default_rng(seed)
    x, z = scores([0.7], rows, rng), scores([AR], rows, rng)
    y = FAMILIES[family][0](SLOPE * x).ppf(stats.norm.cdf(z))
    return pd.DataFrame({"t": np.arange(rows), "x": x, "y": y})


def covered(family: str, seed: int, draws: int) -> dict[str, bool]:
    rows = (80, 200)[seed % 2]
    data = simulated(family, rows + max(HORIZONS), seed)
    options = {"family": family, "bounds": FAMILIES[family][1], "seed": seed, "progress": False}
    found = {}
    for name, formula in (("slope without ar()", "y ~ x"), ("slope", "y ~ x + ar(t)")):
        idata = pb.fit(formula, data[:rows], draws=draws, **options)
        slope = pb.summary(idata, prob=0.9).loc["mu_coef[x]"]
        found[name] = slope["lower"] < SLOPE < slope["upper"]
    later = data.iloc[[rows - 1 + h for h in HORIZONS]]
    band = pb.predict(idata, later, prob=0.9, progress=False)
    inside = later.y.between(band["lower"], band["upper"])
    found |= {f"{h} ahead": own for h, own in zip(HORIZONS, inside, strict=True)}
    return found | {"sound": pb.diagnose(idata, progress=False).ok}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=100, help="per family")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--draws", type=int, default=1000, help="per chain")
    parser.add_argument("--only", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    args = parser.parse_args()
    found = percentages(covered, args.only, args.sets, args.seed, args.draws)
    table = found.groupby(level=0, sort=False).mean()
    table.loc["all"] = found.mean()
    print(table.round(1).to_string())


if __name__ == "__main__":
    main()
