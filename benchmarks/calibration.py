"""Simulation-based calibration through `pb.fit` (Talts et al. 2018; Modrák et al. 2023).

Parameters are drawn from stated priors with SciPy, and data from the laws. If the posterior is
right, the truth's rank among thinned draws is uniform, for every parameter and for the
log-likelihood. Default priors depend on the data, so they are checked by interval coverage.
"""

import argparse
import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import pybstan as pb
from benchmarks.workers import in_parallel
from pybstan.formula.algebra import parse_formula
from pybstan.formula.expressions import Scope
from pybstan.formula.smooths import smooth_designs
from pybstan.model.posterior import labelled_draws
from tests.cases import CASES
from tests.series import scores

laws = pb.distributions
PRIORS = {
    "normal": stats.norm,
    "gamma": lambda shape, rate: stats.gamma(shape, scale=1 / rate),
    "lognormal": lambda mean, sd: stats.lognorm(sd, scale=np.exp(mean)),
    "beta": stats.beta,
    "uniform": lambda low, high: stats.uniform(low, high - low),
}
PHI, SIGMA, THETA = (
    {"phi": "gamma(4, 0.2)"},
    {"sigma": "lognormal(-0.7, 0.3)"},
    {"theta": "beta(3, 10)"},
)
# Per family: its law, its bounds, and the priors of the parameters without a formula.
FAMILIES = {
    "beta": (laws.Beta, (10, 50), PHI),
    "beta_rectangular": (laws.BetaRectangular, (10, 50), PHI | THETA),
    "zero_inflated_beta": (laws.ZeroInflatedBeta, (10, 50), PHI | THETA),
    "one_inflated_beta": (laws.OneInflatedBeta, (10, 50), PHI | THETA),
    "zero_one_inflated_beta": (
        laws.ZeroOneInflatedBeta,
        (10, 50),
        PHI | THETA | {"p": "beta(2, 2)"},
    ),
    "ordered_beta": (
        laws.OrderedBeta,
        (10, 50),
        PHI | {"cut_lower": "normal(-2, 0.5)", "cut_upper": "normal(2, 0.5)"},
    ),
    "beta_mixture": (
        laws.BetaMixture,
        (10, 50),
        {"phi1": "gamma(8, 0.2)", "phi2": "gamma(8, 0.2)", "weight1": "beta(8, 6)"},
    ),
    "truncated_normal": (laws.TruncatedNormal, (-1.5, 1), SIGMA),
    "truncated_t": (laws.TruncatedT, (-1.5, 2), SIGMA | {"nu": "gamma(6, 1)"}),
    "ln3": (laws.LN3, None, {"tau": "gamma(6, 1.5)", "threshold": "normal(5, 1)"}),
    "triangular": (laws.Triangular, (10, 50), {}),
    "uniform": (laws.Uniform, None, {"lower": "normal(0, 0.5)", "upper": "uniform(3, 6)"}),
}
KEPT, GROUPS, SIZES, WEIGHTS = 99, 5, (15, 60), 4


@dataclass(frozen=True)
class Study:
    family: str
    grouped: bool = False
    method: str = "nuts"
    smooth: bool = False
    lags: int = 0
    pooled: bool = False
    # With these, the table is large enough for a surrogate.
    rows: int = 0
    levels: int = GROUPS
    rounded: bool = False

    def __str__(self) -> str:
        terms = {"groups": self.grouped, "smooth": self.smooth, "series": self.lags}
        terms |= {"pooled thresholds": self.pooled, "rounded": self.rounded}
        terms |= {f"{self.rows} rows": self.rows, f"{self.levels} levels": self.levels != GROUPS}
        return ", ".join([self.family, *(name for name in terms if terms[name]), self.method])


STUDIES = [
    *(Study(family) for family in FAMILIES),
    *(Study(family, True) for family in FAMILIES if family != "uniform"),
    *(Study("ln3", grouped, "gibbs") for grouped in (False, True)),
    *(Study("beta", grouped, "metropolis") for grouped in (False, True)),
    Study("truncated_normal", False, "metropolis"),
    Study("ln3", False, "metropolis"),
    *(Study(family, smooth=True) for family in ("beta", "truncated_normal", "ln3")),
    Study("beta", True, smooth=True),
    Study("beta", lags=2),
    Study("truncated_normal", True, lags=1),
    Study("zero_inflated_beta", lags=1),
    Study("ln3", True, pooled=True),
    *(Study(family, rows=200) for family in ("beta_rectangular", "truncated_normal", "ln3")),
    Study("beta", True, rows=200),
    Study("beta", True, rows=200, levels=30, rounded=True),
    *(Study(family, True, rows=200, levels=60) for family in ("ordered_beta", "truncated_normal")),
]


def _from_prior(text: str, rng: np.random.Generator) -> float:
    name, arguments = text.rstrip(")").split("(")
    return PRIORS[name](*map(float, arguments.split(","))).rvs(random_state=rng)


def _law(study: Study, value: dict, data: pd.DataFrame):
    """The law of y. Values are numbers, or columns of draws."""
    law, bounds, scalars = FAMILIES[study.family]
    own = {name: value[name] for name in scalars if name in value}
    own |= dict(zip(("lower", "upper"), bounds or (), strict=False))
    own |= {"sigma": value["sigma"]} if "tau" in scalars else {}
    if study.family == "uniform":
        return law(**own)
    first = _first(study)
    eta = value[f"{first}_coef[Intercept]"] + value[f"{first}_coef[x]"] * data.x.to_numpy()
    for g in range(study.levels * study.grouped):
        eta = eta + value[f"{first}_g_effect[{g}, Intercept]"] * (data.g == g).to_numpy()
    for j in range(WEIGHTS * study.smooth):
        eta = eta + value[f"mu_basis[s(x)[{j + 1}]]"] * data[f"basis{j}"].to_numpy()
    if study.pooled:
        effects = (
            value[f"threshold_g_effect[{g}, Intercept]"] * (data.g == g).to_numpy()
            for g in range(GROUPS)
        )
        own["threshold"] = np.exp(eta) * np.expm1(value["threshold_coef[Intercept]"] + sum(effects))
    own |= {"mu2": expit(value["mu2_coef[Intercept]"])} if first == "mu1" else {}
    if first == "mode":
        return law(mode=10 + 40 * expit(eta), **own)
    return law(**{first: expit(eta) if "beta" in study.family else eta}, **own)


def _first(study: Study) -> str:
    return {"beta_mixture": "mu1", "triangular": "mode"}.get(study.family, "mu")


def ranks(study: Study, seed: int) -> dict[str, int]:
    """The ranks of one simulated truth among the draws of its fit."""
    rng = np.random.default_rng([seed, zlib.crc32(str(study).encode())])
    _, bounds, priors = FAMILIES[study.family]
    first, formulas, priors = _first(study), ["y ~ 1"], dict(priors)
    if study.family != "uniform":
        formulas = ["y ~ x + (1 | g)" if study.grouped else "y ~ x"]
        priors |= {
            f"{first}_coef[Intercept]": "normal(-0.3, 0.4)",
            f"{first}_coef[x]": "normal(0, 0.3)",
        }
        priors |= {f"{first}_g_sd[Intercept]": "gamma(2, 6)"} if study.grouped else {}
    if study.smooth:
        formulas[0] += f" + s(x, k={WEIGHTS + 2})"
        priors["mu_sds[s(x)]"] = "gamma(2, 6)"
    if first == "mu1":
        # Five sds apart, so that ordering the means cuts nothing off these priors.
        formulas.append("mu2 ~ 1")
        priors["mu2_coef[Intercept]"] = "normal(2.2, 0.3)"
    if study.pooled:
        formulas.append("threshold ~ (1 | g)")
        del priors["threshold"]
        priors["threshold_coef[Intercept]"] = "normal(0.3, 0.2)"
        priors["threshold_g_sd[Intercept]"] = "gamma(2, 15)"
    if study.lags:
        formulas[0] += f" + ar(t, gr=g, p={study.lags})"
        priors |= {
            f"ar[{k + 1}]": ("normal(0.5, 0.4)", "normal(0, 0.3)")[k] for k in range(study.lags)
        }
    truth, ar = {}, [2.0]
    while np.abs(np.roots([1, *np.negative(ar)])).max(initial=0) >= 1:
        truth = {label: _from_prior(text, rng) for label, text in priors.items()}
        ar = [truth[f"ar[{k + 1}]"] for k in range(study.lags)]
    for g in range(GROUPS * study.pooled):
        truth[f"threshold_g_effect[{g}, Intercept]"] = rng.normal(
            0, truth["threshold_g_sd[Intercept]"]
        )
    if "tau" in truth:
        truth["sigma"] = truth.pop("tau") ** -0.5
    for g in range(study.levels * study.grouped):
        truth[f"{first}_g_effect[{g}, Intercept]"] = rng.normal(
            0, truth[f"{first}_g_sd[Intercept]"]
        )
    rows = study.rows or SIZES[seed % 2]
    data = pd.DataFrame({"x": rng.normal(0.5, 1, rows), "g": np.arange(rows) % study.levels})
    if study.smooth:
        scope = Scope(data, {}, np.ones(rows))
        (curve,) = smooth_designs(parse_formula(formulas[0]).smooths[0], scope, None)
        for j, column in enumerate(curve.matrix.T):
            truth[f"mu_basis[s(x)[{j + 1}]]"] = rng.normal(0, truth["mu_sds[s(x)]"])
            data[f"basis{j}"] = column
    data["y"] = _law(study, truth, data).rvs(rows, rng)
    if study.lags:
        # Every fourth step is missing.
        data["t"] = np.arange(rows) // GROUPS * 4 // 3
        paths = np.array([scores(ar, rows, rng) for _ in range(GROUPS)])
        data["y"] = _law(study, truth, data).ppf(stats.norm.cdf(paths[data.g, data.t]))
    options = {"family": study.family, "bounds": bounds, "priors": priors, "method": study.method}
    if study.rounded:
        data["y"], options["resolution"] = data.y.round(), 1
    idata = pb.fit(formulas, data, draws=250, chains=2, seed=seed, progress=False, **options)
    labels, draws = labelled_draws(idata.posterior)
    thinned = dict(zip(labels, draws.reshape(len(labels), -1)[:, ::5][:, :KEPT, None], strict=True))
    found = {label: int((thinned[label] < value).sum()) for label, value in truth.items()}
    y, laws_of = data.y.to_numpy(), [_law(study, value, data) for value in (thinned, truth)]
    fits = [
        (law.log_interval(y - 0.5, y + 0.5) if study.rounded else law.logpdf(y)).sum(axis=-1)
        for law in laws_of
    ]
    return found | {"log-likelihood": int((fits[0] < fits[1]).sum())}


def p_values(all_ranks: Iterable[dict[str, int]]) -> pd.Series:
    """Per quantity, a test of uniform ranks that is alert to a shift and to a wrong width."""
    table = pd.DataFrame(all_ranks)
    place = (table + np.random.default_rng(0).random(table.shape)) / (KEPT + 1)
    score = stats.norm.ppf(place)
    squares = stats.chi2(len(table)).cdf((score**2).sum(axis=0))
    tests = [
        stats.kstest(place, "uniform").pvalue,
        2 * stats.norm.sf(abs(score.sum(axis=0)) / np.sqrt(len(table))),
        2 * np.minimum(squares, 1 - squares),
    ]
    return pd.Series(np.minimum(1, 3 * np.min(tests, axis=0)), table.columns)


def covered(family: str, seed: int) -> dict[str, bool]:
    """Whether each 90% interval of a fit with default priors holds the case's fixed truth."""
    case = CASES[family]
    data = case.simulate((40, 120)[seed % 2], seed)
    idata = pb.fit(
        case.formula, data, draws=250, chains=2, seed=seed, progress=False, **case.arguments
    )
    table = pb.summary(idata, prob=0.9)
    return {
        label: table.lower[label] < value < table.upper[label]
        for label, value in case.truth.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=200, help="data sets per case")
    parser.add_argument("--part", choices=("ranks", "coverage"))
    parser.add_argument("--only", default="", help="of the ranks, the studies with these words")
    options, failed = parser.parse_args(), False
    seeds = range(options.sets)
    if options.part != "coverage":
        studies = [study for study in STUDIES if options.only in str(study)]
        results, every = in_parallel(ranks, [(s, seed) for s in studies for seed in seeds]), []
        for study in studies:
            p = p_values(next(results) for _ in seeds)
            every += p.tolist()
            print(f"{study}: smallest p of {len(p)} is {p.min():.4f} ({p.idxmin()})", flush=True)
        failed = min(every) < 0.05 / len(every)
        print(f"{len(every)} tests: smallest p {min(every):.2g}, against {0.05 / len(every):.2g}")
    if options.part != "ranks":
        results = in_parallel(covered, [(family, seed) for family in CASES for seed in seeds])
        for family in CASES:
            share = pd.DataFrame(next(results) for _ in seeds).mean()
            print(f"{family}: 90% intervals cover {share.round(3).to_dict()}", flush=True)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
