"""pybstan's whole default fit beside glmmTMB's maximum likelihood, both warm."""

import argparse
import json
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import pybstan as pb
from benchmarks.mixed_models import MODELS, Simulated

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
        command = [rscript, script, folder, model.formula, *FAMILIES[model.family]]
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
        fit = pb.fit(
            model.formula, model.data, family=model.family, seed=given.seed, progress=False
        )
        seconds, slopes = time.perf_counter() - began, fit.posterior["mu_coef"][..., 1:]
        estimates = [theirs["coefficients"][term] for term in slopes["mu_term"].values]
        gap = np.abs(slopes.mean(("chain", "draw")) - estimates) / slopes.std(("chain", "draw"))
        ratios.append(seconds / theirs["seconds"])
        cells = [name, f"{seconds:.1f}", f"{theirs['seconds']:.1f}", f"{ratios[-1]:.2f}"]
        cells += ["no" if pb.diagnose(fit).problems else "yes", f"{float(gap.max()):.2f}"]
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"Geometric mean of the ratios: {np.exp(np.log(ratios).mean()):.2f}")


if __name__ == "__main__":
    main()
