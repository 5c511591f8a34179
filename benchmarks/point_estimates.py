"""pybstan's whole default fit beside glmmTMB's maximum likelihood, both warm."""

import argparse
import json
import subprocess
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import pybstan as pb
from tests.mixed_models import Simulated, crossed, grouped, one_bound, slopes, wide

MODELS = {
    "beta, 20,000 rows in 40 groups": partial(grouped, rows=20_000, groups=40, even=True),
    "beta, 20,000 rows in 2,000 uneven groups": partial(grouped, rows=20_000, groups=2000),
    "beta, 1,800 rows in 560 uneven groups": partial(grouped, rows=1800, groups=560),
    "zero-inflated, 5,000 rows, correlated slopes in 60 groups": partial(
        slopes, rows=5000, groups=60
    ),
    "beta, 5,000 rows, 100 predictors": partial(wide, rows=5000, predictors=100),
    "ordered beta, 7,000 rows, 150 and 30 crossed groups": partial(
        crossed, rows=7000, groups=150, others=30
    ),
    "ordered beta, 3,000 rows, none on the lower bound": partial(one_bound, rows=3000),
}
# Per family: glmmTMB's, and its formula for the share of zeros.
FAMILIES = {
    "beta": ("beta_family", "~0"),
    "zero_inflated_beta": ("beta_family", "~1"),
    "ordered_beta": ("ordbeta", "~0"),
}


def glmmtmb(model: Simulated, rscript: str) -> dict:
    """The `seconds` of its fit, and its `coefficients`."""
    script = Path(__file__).with_name("glmmtmb_fit.R")
    with tempfile.TemporaryDirectory() as folder:
        model.data.to_csv(Path(folder, "data.csv"), index=False)
        command = [
            rscript,
            script,
            folder,
            model.formula,
            *FAMILIES[model.options.get("family", "beta")],
        ]
        subprocess.run(command, check=True, capture_output=True)
        return json.loads(Path(folder, "glmmtmb.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--rscript", required=True, help="an Rscript that has glmmTMB")
    given, ratios = parser.parse_args(), []
    warnings.simplefilter("ignore", pb.DiagnosticWarning)
    pb.fit("food_share ~ 1", pb.datasets.load("engel"), progress=False)
    print("| model | pybstan, s | glmmTMB, s | ratio | sound | largest gap, sds |")
    print("|---" * 6 + "|")
    for name, simulate in MODELS.items():
        model = simulate(np.random.default_rng(given.seed))
        theirs, began = glmmtmb(model, given.rscript), time.perf_counter()
        fit = pb.fit(model.formula, model.data, seed=given.seed, progress=False, **model.options)
        seconds, found = time.perf_counter() - began, fit.posterior["mu_coef"][..., 1:]
        estimates = [theirs["coefficients"][term] for term in found["mu_term"].values]
        gap = np.abs(found.mean(("chain", "draw")) - estimates) / found.std(("chain", "draw"))
        ratios.append(seconds / theirs["seconds"])
        cells = [name, f"{seconds:.1f}", f"{theirs['seconds']:.1f}", f"{ratios[-1]:.2f}"]
        cells += ["no" if pb.diagnose(fit).problems else "yes", f"{float(gap.max()):.2f}"]
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"Geometric mean of the ratios: {np.exp(np.log(ratios).mean()):.2f}")


if __name__ == "__main__":
    main()
