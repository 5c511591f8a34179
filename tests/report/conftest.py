"""Fits of awkward models."""

import functools
import warnings

import numpy as np
import pandas as pd
import pytest

import pybstan as pb
from tests.cases import CASES
from tests.report.pages import HOSTILE

QUICK = {"seed": 1, "progress": False, "chains": 2, "draws": 100}
RANGE = {"bounds": (10, 50)}


def table(family="beta", **options):
    return CASES[family].simulate(120, 1, **options)


def _groups():
    data = table(group_sd=0.5, groups=30).assign(day=pd.date_range("2024-01-01", periods=120))
    return pb.fit(["y ~ day + x + (1 | g)", "phi ~ x"], data, **RANGE, **QUICK)


def _measured():
    data = table("truncated_normal")
    data["mark"] = np.select([data.y < 1, data.y > 6], ["left", "right"], "none")
    data = data.assign(y=data.y.clip(1, 6).round(1), n=np.arange(120) % 3, top=10 + data.index % 4)
    options = {"censored": "mark", "weights": "n", "resolution": 0.1, "bounds": (0, "top")}
    return pb.fit("y ~ x", data, family="truncated_normal", **options, **QUICK)


def _hostile():
    data = table(groups=3).rename(columns={"y": "$\\frac{$ 価格", "g": HOSTILE})
    data[HOSTILE] = data[HOSTILE].map({"g0": "=1+1", "g1": "$x^$", "g2": '_"><img src=x>\x01'})
    return pb.fit(f"`$\\frac{{$ 価格` ~ `{HOSTILE}`", data, **RANGE, **QUICK)


AWKWARD = {
    "groups, a date and a sub-model": _groups,
    "censored, rounded, weighted, with per-row bounds": _measured,
    "hostile names and only a factor": _hostile,
    "point masses and no predictor": lambda: pb.fit(
        "y ~ 1", table("zero_one_inflated_beta"), family="zero_one_inflated_beta", **RANGE, **QUICK
    ),
    "prior only, one chain": lambda: pb.fit(
        "y ~ x", table(), prior_only=True, **RANGE, **(QUICK | {"chains": 1})
    ),
    "a constant, without NUTS": lambda: pb.fit(
        "y ~ x", table(), priors={"phi": "constant(20)"}, method="laplace", **RANGE, **QUICK
    ),
}


@functools.cache
def _awkward(name):
    with warnings.catch_warnings(action="ignore", category=pb.DiagnosticWarning):
        return AWKWARD[name]()


@pytest.fixture(scope="session")
def awkward_fit():
    """The fit whose name in `AWKWARD` starts with some words. Its run is too short to be sound."""
    return lambda words: _awkward(next(name for name in AWKWARD if name.startswith(words)))


@pytest.fixture(params=list(AWKWARD))
def awkward(request):
    return _awkward(request.param)
