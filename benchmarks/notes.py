"""How often `diagnose` notes a misfit of a model that is right. The data are simulated."""

import argparse
from collections import Counter

import numpy as np
import pandas as pd
from scipy.special import expit

import pybstan as pb
from benchmarks.workers import in_parallel

NOTES = {
    "masses or censored shares": "disagrees with its fitted probability",
    "autocorrelation": "autocorrelation",
    "a level at a limit": "Every row with",
    "survey weights": "survey weights",
}
KINDS = ("ordered_beta", "zero_inflated_beta", "zero_one_inflated_beta", "tobit", "limits", "panel")


def simulate(kind: str, seed: int) -> tuple[list[str], pd.DataFrame, dict]:
    """Formulas, an untidy table that follows them, and the options of the fit."""
    rng = np.random.default_rng(seed)
    rows = int(np.exp(rng.uniform(np.log(80), np.log(3000))))
    x = rng.normal(size=rows) if seed % 2 else rng.gamma(2, 0.7, rows) - 1.4
    shift, g = rng.choice(3, rows, p=[0.6, 0.25, 0.15]), np.arange(rows) % 12
    data = pd.DataFrame({"x": x, "shift": np.array(list("abc"))[shift], "g": g})
    data["year"] = 1900 + np.arange(rows) // 12
    eta, first = 0.7 * x + np.array([0, 0.4, -0.5])[shift], "y ~ x + shift"
    if kind == "panel" or seed % 5 == 0:
        eta, first = eta + rng.normal(0, 0.4, 12)[g], first + " + year + (1 | g)"
    share, u = rng.beta(15 * expit(eta), 15 * expit(-eta)), rng.random(rows)
    share = np.minimum(share, np.nextafter(1, 0))  # A draw within 1e-16 of 1 rounds to it.
    if kind == "panel":
        return [first], data.assign(y=share), {}
    if kind == "ordered_beta":
        y = np.select([u < expit(-2 - eta), u > expit(1.5 - eta)], [0, 1], share)
        return [first], data.assign(y=y), {"family": kind}
    if kind.endswith("inflated_beta"):
        bound = rng.random(rows) < 0.4 * kind.startswith("zero_one")
        y = np.where(u < expit(-1.3 - 0.6 * x), bound, share)
        return [first, "theta ~ x"], data.assign(y=y), {"family": kind}
    y = eta + rng.normal(size=rows)
    low = -0.4 if kind == "tobit" else rng.choice([-1.5, -0.5, 0.3], rows)
    high = np.inf if kind == "tobit" else rng.uniform(1, 3, rows)
    data = data.assign(y=y.clip(low, high), under=y < low, over=y > high)
    options = {"family": "truncated_normal", "bounds": (None, None)}
    return [first], data, options | {"censored": {"under": "left", "over": "right"}}


def notes_of(kind: str, seed: int) -> list[str]:
    formulas, data, options = simulate(kind, seed)
    idata = pb.fit(formulas, data, seed=seed, draws=250, chains=2, progress=False, **options)
    notes = " ".join(pb.diagnose(idata, progress=False).notes)
    return [name for name, words in NOTES.items() if words in notes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    jobs = [(KINDS[i * len(KINDS) // args.sets], args.seed + i) for i in range(args.sets)]
    found = list(in_parallel(notes_of, jobs))
    counts = Counter(name for names in found for name in names)
    print("| note | sets |\n|---|---|")
    for name in NOTES:
        print(f"| {name} | {counts[name]} |")
    print(f"| any | {sum(map(bool, found))} of {args.sets} |")


if __name__ == "__main__":
    main()
