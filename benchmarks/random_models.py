"""Fit random valid models at default settings: no crash, no NaN, and nearly all sound."""

import argparse
import re
import time
import traceback
from collections import Counter

import numpy as np

import pybstan as pb
from benchmarks.workers import in_parallel
from pybstan.families import FAMILIES
from pybstan.families.links import CDF_LINKS
from tests import series
from tests.cases import CASES


def random_model(seed: int, term: str | None = None) -> tuple[list[str], object, dict]:
    """Formulas, data and options, with a random family, size, scale, link and grouping."""
    rng = np.random.default_rng(seed)
    case = CASES[rng.choice(["ln3"] if term == "thresholds" else list(CASES))]
    first, *others = FAMILIES[case.family].parameters
    rows = int(np.exp(rng.uniform(np.log(25), np.log(1000))))
    groups = int(rng.integers(3, max(4, min(30, rows // 4))))
    terms = rng.choice(["", " + (1 | g)", " + (x | g)", " + g"], p=[0.55, 0.3, 0.08, 0.07])
    data = case.simulate(rows, seed, rng.choice([0, 0.2, 0.6]) if terms else 0, groups)
    (y_unit, x_unit), (y_zero, x_zero) = 10 ** rng.uniform(-4, 6, 2), rng.choice([0, -30, 1e3], 2)
    if term == "series":
        ar = [[-0.4], [0.5], [0.8], [0.5, 0.3], [0.9, -0.4, 0.2]][rng.integers(5)]
        data = series.of_case(case, rows, ar, seed, groups if terms else 1, 0.3 * bool(terms))
        data = data.sample(frac=rng.choice([0.85, 1]), random_state=seed)
    if term == "thresholds":
        sizes = data.g.map({g: 100 ** rng.random() for g in data.g.unique()})
        data, terms, y_zero = data.assign(y=data.y * sizes), " + (1 | g)", 0
    data = data.assign(y=(data.y + y_zero) * y_unit, x=(data.x + x_zero) * x_unit)
    data["z"] = rng.normal(size=len(data))
    options = case.arguments
    if "bounds" in options:
        options["bounds"] = tuple((bound + y_zero) * y_unit for bound in options["bounds"])
    if set(CDF_LINKS) <= set(first.links):
        options["links"] = {first.alias or first.name: str(rng.choice(CDF_LINKS))}
    formulas = [case.formula.replace("x", "x" + rng.choice(["", " + z"]) + terms)]
    if rng.random() < 0.25 and (
        open_ones := [p.name for p in others if p.formula == "any" and not p.exceeds]
    ):
        formulas.append(f"{rng.choice(open_ones)} ~ z")
    if term == "series":
        formulas[0] += f" + ar(t, gr=g, p={len(ar)})"
    if term == "thresholds":
        formulas.append("threshold ~ (1 | g)")
    if term == "smooths":
        formulas = [re.sub(r"~ ([xz])\b", r"~ s(\1)", formula) for formula in formulas]
    return formulas, data, options


def trial(seed: int, term: str | None = None) -> tuple[str, str]:
    """The outcome, and a line about it."""
    formulas, data, options = random_model(seed, term)
    line = f"{seed}: {options['family']} {formulas} {options.get('links', '')} on {len(data)} rows"
    try:
        began = time.perf_counter()
        idata = pb.fit(formulas, data, seed=seed, progress=False, **options)
        line += f", {idata.attrs['tuning']}, {time.perf_counter() - began:.1f} s"
        tables = pb.summary(idata), pb.predict(idata, data[:5]), idata.log_likelihood["y"][0, :5]
        if any(np.isnan(np.asarray(table)).any() for table in tables):
            return "NaN", line
        problems = pb.diagnose(idata).problems
    except Exception:
        return "crashed", f"{line}\n{traceback.format_exc()}"
    return "warned" if problems else "sound", " ".join([line, *(p[:70] for p in problems)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument(
        "--term", choices=("smooths", "series", "thresholds"), help="for every model"
    )
    options = parser.parse_args()
    counts: Counter[str] = Counter()
    for outcome, line in in_parallel(
        trial, [(options.first_seed + i, options.term) for i in range(options.models)]
    ):
        counts[outcome] += 1
        print(outcome, line, flush=True)
    print(dict(counts))
    raise SystemExit(
        counts["crashed"] + counts["NaN"] > 0 or counts["sound"] < 0.97 * options.models
    )


if __name__ == "__main__":
    main()
