"""How much of a true curve the 90% bands of s(x) cover. The data are simulated."""

import argparse

import numpy as np
from scipy.special import expit

import pybstan as pb
from benchmarks.workers import percentages

CURVES = {
    "line": lambda x: 1.5 * x - 0.7,
    "plateau": lambda x: -1.5 * np.exp(-5 * x),
    "three waves": lambda x: 0.6 * np.sin(6 * np.pi * x),
    "peak": lambda x: 1.5 * np.exp(-(((x - 0.4) / 0.1) ** 2)) - 0.5,
}


def covered(name: str, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    rows = int(np.exp(rng.uniform(np.log(60), np.log(1000))))
    x = rng.random(rows) if seed % 2 else rng.beta(1.2, 2.5, rows)
    mu = expit(CURVES[name](x))
    data = {"x": x, "y": rng.beta(30 * mu, 30 * (1 - mu))}
    idata = pb.fit("y ~ s(x)", data, seed=seed, progress=False)
    band = pb.predict(idata, prob=0.9, progress=False)
    inside = (band["mean_lower"] < mu) & (mu < band["mean_upper"])
    return {"covered": inside.mean(), "sound": pb.diagnose(idata, progress=False).ok}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=50, help="per curve")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    found = percentages(covered, CURVES, args.sets, args.seed)
    print(found.groupby(level=0, sort=False).agg(["mean", "sem"]).round(1).to_string())


if __name__ == "__main__":
    main()
