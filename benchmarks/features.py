"""The time of every feature, through the API and the command, to find the worst gap."""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import pybstan as pb
from benchmarks.timing import simulate
from pybstan.families.links import CDF_LINKS
from tests.cases import CASES


def features(rows: int, seed: int, folder: Path) -> Iterator[tuple[str, Callable]]:
    fit = partial(pb.fit, seed=seed, progress=False)
    for family in CASES:
        formula, data, options = simulate(family, rows, 0, seed)
        yield f"family {family}", partial(fit, formula, data, **options)
    for method, family in (("gibbs", "ln3"), ("em", "beta_rectangular")):
        formula, data, options = simulate(family, rows, 0, seed)
        yield f"method {method}", partial(fit, formula, data, method=method, **options)
    grouped, data, _ = simulate("beta", rows, max(5, rows // 50), seed)
    formula, top = grouped.removesuffix(" + (1 | g)"), data.y.quantile(0.8)
    for method in ("laplace", "pathfinder", "advi", "metropolis"):
        yield f"method {method}", partial(fit, formula, data, method=method)
    for link in CDF_LINKS[1:]:
        yield f"link {link}", partial(fit, formula, data, links={"mu": link})
    yield "sub-model", partial(fit, [formula, "phi ~ x1 + x2"], data)
    yield "groups", partial(fit, grouped, data)
    yield "group slopes", partial(fit, formula + " + (x1 | g)", data)
    yield "smooth", partial(fit, formula.replace("x1", "s(x1)"), data)
    yield "series", partial(fit, formula + " + ar(t)", data.assign(t=np.arange(rows)))
    yield "wide factor", partial(fit, formula + " + C(g)", data)
    yield "factor alone", partial(fit, "y ~ C(g)", data)
    censored = data.assign(y=data.y.clip(upper=top), c=np.where(data.y > top, "right", "none"))
    yield "censored", partial(fit, formula, censored, censored="c")
    yield "rounded", partial(fit, formula, data.round({"y": 2}), resolution=0.01)

    idata = fit(formula, data)
    calls = {
        "probability": {"above": 0.8},
        "quantile": {"q": 0.99},
        "capability": {"lsl": 0.05, "usl": 0.9},
    }
    for name in ("summary", "diagnose", "predict", "simulate", *calls, "residuals", "loo"):
        yield name, partial(getattr(pb, name), idata, **calls.get(name, {}))
    yield "effects", partial(pb.effects, idata, "x1")
    yield "pooled capability", partial(pb.capability, idata, by=True, **calls["capability"])
    yield "tolerance", partial(pb.tolerance, idata, by=True)
    yield "window", partial(pb.window, idata, "x1", data[:1], above=0.9, risk=0.01)
    yield "monitor", partial(pb.monitor, idata, data)
    yield "r_squared", partial(pb.r_squared, idata)
    yield "hypothesis", partial(pb.hypothesis, idata, "mu_coef[x1] > mu_coef[x2]")
    lots = fit(grouped, data)
    yield (
        "capability over groups",
        partial(pb.capability, lots, groups="average", **calls["capability"]),
    )
    yield (
        "pooled capability over groups",
        partial(pb.capability, lots, by=True, **calls["capability"]),
    )
    yield "effects over groups", partial(pb.effects, lots, "x1")
    yield "effects of groups", partial(pb.effects, lots, "g")
    yield (
        "report with limits",
        partial(pb.report, lots, folder / "report.html", **calls["capability"]),
    )
    yield "report", partial(pb.report, idata, folder / "report.html")
    yield "update", partial(pb.update, idata, data[:20], progress=False)
    yield "export", partial(pb.stan_code, idata)
    yield "summary with groups", partial(pb.summary, lots)
    yield "diagnose with groups", partial(pb.diagnose, lots)
    yield "save", partial(pb.save, idata, folder / "fit.nc")
    yield "load", partial(pb.load, folder / "fit.nc")
    data.to_csv(folder / "data.csv", index=False)
    for words in (
        ["--help"],
        ["fit", "data.csv", formula],
        ["fit", "data.csv", grouped],
        ["predict", "fit.nc", "data.csv"],
        ["effects", "fit.nc", "x1"],
        ["monitor", "fit.nc", "data.csv", "--risk", "1e-30"],
        ["report", "fit.nc", "--out", "a.html"],
    ):
        command = [sys.executable, "-m", "pybstan", *words]
        yield (
            f"command {words[0]}",
            partial(subprocess.run, command, cwd=folder, capture_output=True, check=True),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 3000])
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    warnings.simplefilter("ignore", pb.DiagnosticWarning)
    pb.fit("food_share ~ 1", pb.datasets.load("engel"), progress=False)
    for rows in given.rows:
        with tempfile.TemporaryDirectory() as folder:
            for name, work in features(rows, given.seed, Path(folder)):
                began = time.perf_counter()
                work()
                print(
                    f"{rows:>7,} rows  {name:<32}{time.perf_counter() - began:7.2f} s", flush=True
                )


if __name__ == "__main__":
    main()
