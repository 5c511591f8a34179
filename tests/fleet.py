"""Simulated tables for expectation propagation, and how far two fits differ."""

import numpy as np
import pandas as pd

import pybstan as pb
from tests.cases import CASES

SERVED = [name for name in CASES if name not in ("beta_mixture", "ln3", "triangular", "uniform")]


def untidy(family, rows, seed):
    """Formulas, rows and options: sorted by x, weighted, censored, with one level in 60 rows."""
    case, rng = CASES[family], np.random.default_rng(seed)
    x = np.sort(rng.gamma(4, 0.5, rows) - 2)
    line = np.where(np.arange(rows) < 60, "pilot", rng.choice(["east", "west"], rows))
    y = case.draw(case.intercept + case.slope * x + 0.2 * (line == "west") + (line == "pilot"), rng)
    lower, upper = case.options["bounds"]
    limit = lower + 0.7 * (upper - lower)
    over = (y > limit) & (rng.random(rows) < 0.1)
    data = pd.DataFrame({"x": x, "line": line, "y": np.where(over, limit, y), "over": over})
    data["w"] = rng.integers(3, size=rows)
    spread = "sigma" if family.startswith("truncated") else "phi"
    options = case.arguments | {"weights": "w", "censored": {"over": "right"}}
    return ["y ~ scale(x) + line", f"{spread} ~ x"], data, options


def gaps(idata, truth):
    """The largest gap between means in the second fit's sds, and between sds as a share."""
    found, expected = pb.summary(idata), pb.summary(truth)
    assert found.index.equals(expected.index)
    moves = expected["sd"] > 0
    means, sds = (((found[x] - expected[x]).abs() / expected["sd"])[moves] for x in ("mean", "sd"))
    return means.max(), sds.max()
