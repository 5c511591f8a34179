"""Whether pooled and contrast intervals cover their truth, and `monitor` keeps its risk.

The data are simulated. Each truth comes from a million simulated values of the true process.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import truncnorm

import pybstan as pb
from benchmarks.workers import in_parallel

PROB, RISK, CONTENT, VALUES = 0.9, 0.01, 0.9, 10**6
FAMILIES = {
    "beta": ({}, 0.7),
    "zero_inflated_beta": ({}, 0.7),
    "truncated_normal": ({"bounds": (0, None)}, 4.2),
    "ln3": ({}, 4.0),
}
"""The options of each family's fit, and its upper specification limit."""


def draw(family: str, rows: pd.DataFrame, effect: np.ndarray, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    eta = (-0.4 + 0.3 * rows["x"] + 0.3 * (rows["machine"] == "B")).to_numpy() + effect
    if family == "ln3":
        return 2 + rng.lognormal(eta, 0.4)
    if family == "truncated_normal":
        return truncnorm.ppf(rng.random(len(eta)), -(3.5 + eta) / 0.4, np.inf, 3.5 + eta, 0.4)
    y = rng.beta(30 * expit(eta), 30 * expit(-eta))
    return y * (rng.random(len(y)) > 0.1 * (family != "beta"))


def one_set(family: str, group_sd: float, seed: int) -> dict[str, float]:
    rng, (options, usl) = np.random.default_rng(seed), FAMILIES[family]
    rows = pd.DataFrame({"x": rng.choice([-1, 0, 2], 200), "machine": rng.choice([*"AAB"], 200)})
    rows["g"] = rng.choice(25, 200, p=rng.dirichlet(np.full(25, 4)))
    rows["y"] = draw(family, rows, rng.normal(0, group_sd, 25)[rows["g"]], seed + 10**6)
    formula = "y ~ x + machine" + " + (1 | g)" * (group_sd > 0)
    idata = pb.fit(
        formula, rows, family=family, draws=500, chains=2, seed=seed, progress=False, **options
    )

    many, effect = (
        rows[["x", "machine"]].iloc[np.arange(VALUES) % 200],
        rng.normal(0, group_sd, VALUES),
    )
    y, a, b = (
        draw(family, own, effect, seed + 2 * 10**6)
        for own in (many, many.assign(machine="A"), many.assign(machine="B"))
    )
    median, ninth, top = np.quantile(y, [0.5, 0.9, 0.99865])
    asked = {"prob": PROB, "progress": False}
    capability = pb.capability(idata, usl=usl, by=True, **asked).iloc[0]
    intervals = {
        "mean": (y.mean(), pb.predict(idata, by=True, **asked).iloc[0, 1:3]),
        "share out": (1e6 * np.mean(y > usl), capability.iloc[1:3]),
        "quantile": (ninth, pb.quantile(idata, q=0.9, by=True, **asked).iloc[0, 1:3]),
        "Ppk": ((usl - median) / (top - median), capability.iloc[4:6]),
        "contrast": (b.mean() - a.mean(), pb.effects(idata, "machine", **asked).iloc[0, 1:3]),
        "contrast of shares": (
            np.mean(b > usl) - np.mean(a > usl),
            pb.effects(idata, "machine", above=usl, **asked).iloc[0, 1:3],
        ),
    }
    found = {name: float(low <= truth <= high) for name, (truth, (low, high)) in intervals.items()}
    low, high = pb.tolerance(idata, content=CONTENT, by=True, **asked).iloc[0]
    readings = many[:400].assign(y=y[:400], g="a new group")
    alarms = pb.monitor(idata, readings, risk=RISK, progress=False)["alarm"]
    return found | {
        "tolerance": np.mean((y >= low) & (y <= high)) >= CONTENT,
        "alarms": alarms.mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=50, help="per family, with groups and without")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    settings = [(family, sd) for family in FAMILIES for sd in (0, 0.4) for _ in range(args.sets)]
    jobs = [(*setting, args.seed + i) for i, setting in enumerate(settings)]
    index = pd.MultiIndex.from_tuples(settings, names=["family", "group sd"])
    found = 100 * pd.DataFrame(in_parallel(one_set, jobs), index, dtype=float)
    for names in (index.names, "group sd"):
        print(found.groupby(names).mean().round(2).to_string())


if __name__ == "__main__":
    main()
