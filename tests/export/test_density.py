"""The engine's log posterior, with priors and Jacobians, is the exported program's plus a constant.

Each case compiles a program, so `make test` takes a few, and `make exports` the rest.
"""

import numpy as np
import pytest

import pybstan as pb
from pybstan.families import FAMILIES
from pybstan.results.fitted import open_fit
from tests.cases import CASES
from tests.export.programs import compiled, log_density_gaps, parameters_at, quick_fit

TOLERANCE = 1e-5
"""The error of the Jacobian's finite differences is about 1e-8."""
FEATURES = ("groups", "censoring", "priors", "submodels")
STATED = {
    "mu": {"mu_coef[x]": "normal(0.3, 0.4)", "mu_coef[Intercept]": "cauchy(0, 2)"},
    "mu1": {"mu1_coef": "normal(0.3, 0.4)", "weight1": "beta(3, 4)"},
    "mode": {"mode_coef[x]": "uniform(-1, 3)"},
    "threshold": {"threshold": "normal(3, 4)"},
    "cut_lower": {"cut_upper": "uniform(-1, 6)"},
    "lower": {"lower": "triangular(0, 2, 5)", "upper": "gamma(8, 1)"},
}


def table(family, rows=80):
    case = CASES[family]
    data = case.simulate(rows, 2, group_sd=0.4, groups=4)
    data = data.assign(
        w=np.arange(rows) % 3 * 0.75, h=np.arange(rows) % 5, z=np.cos(np.arange(rows))
    )
    data["t"] = np.arange(rows) // 4 * 5 // 4
    inside = ~data.y.isin(case.options.get("bounds", ()))
    data["c"] = np.where(inside, np.resize(["none", "left", "none", "none", "right"], rows), "none")
    return data.assign(x=data.x + 0.5, step=np.resize([0, 0.4], rows))


def with_features(family, features):
    case, (_, *others) = CASES[family], FAMILIES[family].parameters
    formulas, options = [case.formula], {}
    if "groups" in features and case.formula != "y ~ 1":
        formulas[0] += " + (x | g) + (1 | h)"
    if "censoring" in features:
        options |= {"censored": "c", "resolution": "step", "weights": "w"}
    if "submodels" in features:
        formulas += [f"{p.name} ~ z" for p in others if p.formula == "any" and p.alias != "mu"]
    if "priors" in features:
        names = [p.name for p in FAMILIES[family].parameters]
        options["priors"] = {k: v for name in names for k, v in STATED.get(name, {}).items()}
    return family, formulas, options


SPECIAL = {
    "bounded and constant coefficients": (
        "beta",
        ["y ~ x + z + w + offset(0.1 * h) + (x + z | g)", "phi ~ 1 + offset(0.2 * w)"],
        {
            "priors": {
                "mu_coef[z]": "constant(0.1)",
                "mu_coef[x]": "exponential(1)",
                "mu_g_sd[x]": "constant(0.3)",
                "mu_g_sd[z]": "inv_gamma(3, 1)",
                "mu_g_corr": "lkj(3.5)",
            },
            "links": {"mu": "cauchit"},
        },
    ),
    "thresholds by level": (
        "ln3",
        ["y ~ x + (1 | g)", "threshold ~ 0 + g"],
        {"priors": {"tau": "gamma(2, 0.5)"}, "bounds": (-50, None)},
    ),
    "wide, collinear and nested": (
        "truncated_normal",
        ["y ~ I(x + 2000) + I((x + 20)**2) + C(h) * z + (z || g:h)", "sigma ~ (1 | g)"],
        {},
    ),
    "smooths": (
        "truncated_normal",
        ["y ~ s(x, k=4, by=g) + (1 | h)", "sigma ~ s(z, k=5, period=3)"],
        {"priors": {"sigma_sds": "exponential(2)"}},
    ),
    "a smooth beside a threshold": ("ln3", ["y ~ s(x, k=6) + s(z, k=4)"], {}),
    "series": (
        "beta",
        ["y ~ x + (1 | h) + ar(t, gr=g, p=3)"],
        {"priors": {"ar[1]": "normal(0.3, 0.4)", "ar[3]": "uniform(-0.5, 0.9)"}},
    ),
    "pooled thresholds": ("ln3", ["y ~ x + (1 | g)", "threshold ~ (1 | g)"], {}),
    "pooled thresholds above a floor": (
        "ln3",
        ["y ~ x + (x || g)", "threshold ~ z + (1 | g)", "sigma ~ z"],
        {"bounds": (2, None), "censored": "c"},
    ),
    "three components": ("beta_mixture", ["y ~ 1"], {"components": 3, "links": {"mu": "probit"}}),
    "cloglog components": ("beta_mixture", ["y ~ 1", "mu2 ~ x"], {"links": {"mu": "cloglog"}}),
    "loglog components": ("beta_mixture", ["y ~ 1"], {"links": {"mu": "loglog"}}),
    "cauchit components": ("beta_mixture", ["y ~ 1"], {"links": {"mu": "cauchit"}}),
    "logit components": ("beta_mixture", ["y ~ 1"], {"priors": {"phi": "lognormal(3, 1)"}}),
    "links with a range": (
        "zero_one_inflated_beta",
        ["y ~ z", "theta ~ 1", "p ~ 1", "phi ~ 1"],
        {"links": {"mu": "identity", "theta": "log", "p": "loglog", "phi": "identity"}},
    ),
    "a log location with one bound": (
        "truncated_t",
        ["y ~ x"],
        {"links": {"mu": "log"}, "bounds": (0, None), "priors": {"nu": "constant(4)"}},
    ),
    "bounds by row": ("triangular", ["y ~ x"], {"bounds": ("w", 50), "links": {"mode": "probit"}}),
    "the priors alone": ("ln3", ["y ~ x + (x | g)"], {"prior_only": True}),
}
MATRIX = SPECIAL | {
    f"{family} {'with all' if features else 'plain'}": with_features(family, features)
    for family in CASES
    for features in ((), FEATURES)
}
MATRIX |= {
    f"{family} with default priors": with_features(family, set(FEATURES) - {"priors"})
    for family in ("truncated_normal", "ln3", "beta_mixture")
}
MATRIX |= {
    f"{family} in series": (
        family,
        [f"{case.formula} + ar(t, gr=g, p=2)"],
        {"censored": "c", "resolution": "step"},
    )
    for family, case in CASES.items()
}
QUICK = ("zero_one_inflated_beta with all", "truncated_normal with default priors")
QUICK += ("thresholds by level", "bounded and constant coefficients", "smooths")
QUICK += ("ordered_beta in series", "pooled thresholds above a floor")


def fit_named(name):
    family, formulas, options = MATRIX[name]
    return quick_fit(formulas, table(family), **(CASES[family].arguments | options))


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.matrix] * (name not in QUICK)) for name in MATRIX],
)
def test_the_engine_and_the_export_have_one_posterior(name, tmp_path):
    gaps = log_density_gaps(fit_named(name), tmp_path)
    assert np.ptp(gaps) < TOLERANCE, gaps


def test_a_sharp_censored_beta_has_a_gradient(tmp_path):
    idata = fit_named("zero_one_inflated_beta with all")
    code, data = pb.stan_code(idata), pb.stan_data(idata)
    draw = {name: x[0] for name, x in open_fit(idata).draws.items()}
    parameters = parameters_at(draw | {"phi_coef": np.array([9.0, 0.0])}, code, data)
    assert np.isfinite(compiled(code, tmp_path).log_prob(parameters, data)).all(axis=None)


@pytest.mark.matrix
def test_a_dropped_jacobian_is_caught(tmp_path):
    def edit(code):
        assert "target += -3 * log(sigma);" in code
        return code.replace("target += -3 * log(sigma);", "")

    assert np.ptp(log_density_gaps(fit_named("thresholds by level"), tmp_path, edit)) > 0.01
