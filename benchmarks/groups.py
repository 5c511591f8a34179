"""How often a default fit of a hard group design is sound, over seeds. The data are simulated."""

import argparse
import time
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

import pybstan as pb


@dataclass(frozen=True)
class Design:
    sizes: tuple[int, ...]
    sd: float = 0.5
    slope_sd: float = 0.0


DESIGNS = {
    "40 groups of 50": Design((50,) * 40),
    "8 groups of 3": Design((3,) * 8),
    "group sd of 0": Design((20,) * 20, sd=0),
    "sizes 1 to 1,000": Design(tuple(np.geomspace(1, 1000, 12).round().astype(int))),
    "correlated slopes": Design((20,) * 25, slope_sd=0.3),
}


def simulate(design: Design, seed: int) -> tuple[str, pd.DataFrame, dict[str, float]]:
    """A formula, beta data, and the true values."""
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(len(design.sizes)), design.sizes)
    x, (level, own) = rng.normal(size=len(g)), rng.normal(size=(2, len(design.sizes)))
    slope = 0.5 + design.slope_sd * (0.6 * level + 0.8 * own)
    mu = expit(-0.4 + design.sd * level[g] + slope[g] * x)
    data = pd.DataFrame({"y": rng.beta(20 * mu, 20 * (1 - mu)), "x": x, "g": g})
    truth = {"mu_coef[x]": 0.5, "phi": 20, "mu_g_sd[Intercept]": design.sd}
    if not design.slope_sd:
        return "y ~ x + (1 | g)", data, truth
    return (
        "y ~ x + (x | g)",
        data,
        truth | {"mu_g_sd[x]": design.slope_sd, "mu_g_corr[Intercept, x]": 0.6},
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = range(1, parser.parse_args().seeds + 1)
    print("| design | sound | unsound, with a warning | median s |\n|---|---|---|---|")
    for name, design in DESIGNS.items():
        sound, warned, seconds = 0, 0, []
        for seed in seeds:
            formula, data, _ = simulate(design, seed)
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", pb.DiagnosticWarning)
                began = time.perf_counter()
                idata = pb.fit(formula, data, seed=seed, progress=False)
                seconds.append(time.perf_counter() - began)
            table = pb.summary(idata)
            mixed = table["r_hat"].max() < 1.01 and table["ess_bulk"].min() > 400
            good = mixed and not idata.sample_stats["diverging"].any()
            sound, warned = sound + good, warned + (not good and bool(caught))
        print(
            f"| {name} | {sound} of {len(seeds)} | {warned} | {np.median(seconds):.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
