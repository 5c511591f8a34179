"""Writes the saved fits that are missing for the current format. All data are simulated.

Run it as ``python -m tests.saved.write [NAME ...]`` for each new format version.
"""

import json
import sys
import warnings
from pathlib import Path
from unittest import mock

import dask.dataframe as dd
import numpy as np

import pybstan as pb
from pybstan.results.record import FORMAT_VERSION
from tests.cases import CASES

SHORT = {"draws": 40, "chains": 2, "seed": 1, "progress": False}


def table(family, rows=64, seed=1):
    rng = np.random.default_rng([seed, 1])
    return (
        CASES[family]
        .simulate(rows, seed, group_sd=0.3, groups=4)
        .assign(
            z=rng.normal(size=rows),
            f=rng.random(rows) < 0.5,
            k=np.arange(rows) % 3,
            w=1.0 + np.arange(rows) % 2,
        )
    )


def fitted(family, formula, data=None, **options):
    data = table(family) if data is None else data
    return pb.fit(formula, data, **SHORT | CASES[family].arguments | options)


def censored():
    data = table("truncated_t")
    data = data.assign(c=np.where(data.y > 5, "right", "none"), y=data.y.clip(upper=5).round(1))
    return fitted("truncated_t", "y ~ x", data, censored="c", resolution=0.1, weights="w")


def intervals():
    data = table("beta")
    data = data.assign(low=np.floor(data.y).where(data.k > 0), high=np.ceil(data.y))
    return fitted("beta", "y ~ x", data.drop(columns="y"), censored=("low", "high"))


def updated(family, formula, forget, rows, **options):
    first = fitted(family, formula, **options)
    return pb.update(first, table(family, rows, 2), forget=forget, progress=False)


def sampled():
    with mock.patch("pybstan.cluster.survey.SAMPLE_ROWS", 30):
        data = dd.from_pandas(table("beta", 400), 2)
        return fitted("beta", "y ~ scale(x) + g", data, method="ep", weights="w")


STATED = {"mu_coef[x]": "uniform(0, 2)", "mu_coef[z]": "constant(0)", "tau": "gamma(2, 1)"}
FITS = {
    "groups": lambda: fitted("beta", ["y ~ x + (x | g) + (1 | k)", "phi ~ z"]),
    "thresholds": lambda: fitted("ln3", ["y ~ x + (1 | g)", "threshold ~ 0 + g"]),
    "mixture": lambda: fitted("beta_mixture", "y ~ x", method="em"),
    "censored": censored,
    "forgetting": lambda: updated("truncated_normal", "y ~ x", 0.9, 200),
    "forgetting_edges": lambda: updated("uniform", "y ~ 1", 0.9, 100),
    "reweighted": lambda: updated("beta", "y ~ x", 1, 2, draws=400),
    "stated": lambda: fitted("ln3", "y ~ x + z", priors=STATED, method="gibbs"),
    "cells": lambda: fitted(
        "beta", 'y ~ C(g, ref="g1") * f', table("beta").query("g != 'g2' or f")
    ),
    "smooths": lambda: fitted("beta", ["y ~ s(x, k=5, by=f)", "phi ~ s(z, k=4, period=3)"]),
    "series": lambda: fitted(
        "beta", "y ~ x + ar(t, gr=g, p=2)", table("beta").assign(t=np.arange(64))
    ),
    "pooled": lambda: fitted("ln3", ["y ~ x + (1 | g)", "threshold ~ (1 | g)"]),
    "ends": intervals,
    "sample": sampled,
    "flags": lambda: fitted("ln3", "y ~ I(x > 0 & z < 1) + (z - 1)", censored={"f": "right"}),
}


def recorded(idata):
    """What a saved fit must go on giving."""
    found = {
        "draws": {name: float(v.sum()) for name, v in idata.posterior.data_vars.items()},
        "priors": pb.priors(idata).to_dict("split"),
        "summary": pb.summary(idata).to_dict("split"),
    }
    if not idata.attrs.get("unstored_rows"):
        found["fitted"] = pb.predict(idata).head(8).to_dict("split")
    return found


def main():
    warnings.simplefilter("ignore", pb.DiagnosticWarning)
    for name in sys.argv[1:] or FITS:
        path = Path(__file__).with_name(f"version{FORMAT_VERSION}_{name}.nc")
        if not path.exists():
            idata = FITS[name]()
            new = table("beta", 8, 3).query("g != 'g2'").drop(columns="y")
            new = new.assign(t=64 + new.index).to_dict("list")
            predicted = pb.predict(idata, new)[["mean", "mean_lower", "mean_upper"]]
            expected = {"new": new, "predicted": predicted.to_numpy().tolist(), **recorded(idata)}
            pb.save(idata, path)
            path.with_suffix(".json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
