"""Each method gives NUTS's posterior, or says that it cannot be trusted."""

import warnings

import numpy as np
import pandas as pd
import pytest

import pybstan as pb
from pybstan.methods import importance
from tests.cases import CASES
from tests.checks import assert_same_posterior, sound_fit

GENERAL = [
    {"method": "laplace"},
    {"method": "metropolis"},
    {"method": "pathfinder"},
    {"method": "advi"},
    {"method": "advi", "algorithm": "fullrank"},
]


@pytest.mark.parametrize("options", GENERAL, ids=lambda o: "-".join(o.values()))
def test_general_methods_agree_with_nuts(case, options, fit_of):
    idata = sound_fit(case.formula, case.simulate(200, 1), **options, **case.arguments)
    assert_same_posterior(idata, fit_of(case.family), slack=0.1)
    assert idata.attrs["k_hat"] < 0.7
    if options["method"] == "metropolis":
        assert 0.2 < idata.attrs["acceptance_rate"] < 1
    else:
        assert pb.summary(idata)["ess_bulk"].max() <= idata.attrs["ess"] <= 4000


@pytest.mark.parametrize("family", ["beta_rectangular", "beta_mixture"])
def test_em_climbs_to_stans_optimum(family, fit_of):
    case = CASES[family]
    data = case.simulate(200, 1)
    idata = sound_fit(case.formula, data, method="em", **case.arguments)
    assert_same_posterior(idata, fit_of(family), slack=0.1)
    objective = idata["em"]["objective"].values
    assert len(objective) > 3
    assert np.diff(objective).min() > -1e-7
    # The last step is Stan's optimiser on the posterior itself, and EM has left it nothing to do.
    assert objective[-1] - objective[-2] < 1e-3
    np.testing.assert_allclose(idata["em"]["membership"], pb.membership(idata), atol=0.15)
    for name, mode in idata["mode"].data_vars.items():
        draws = idata.posterior[name]
        assert (abs(mode - draws.mean(("chain", "draw"))) < draws.std(("chain", "draw"))).all()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {}),
        ("y ~ x + (1 | g)", {}),
        ("y ~ x + offset(0.1 * h) + (1 | g) + (1 | h)", {"weights": "w", "bounds": (0, None)}),
        (["y ~ x", "sigma ~ 1", "threshold ~ 0 + C(w)"], {}),
        ("y ~ x", {"priors": {"mu_coef[x]": "uniform(0.1, 0.4)", "sigma": "exponential(5)"}}),
        (
            "y ~ x",
            {"priors": {"mu_coef[Intercept]": "student_t(3, 1, 0.1)", "mu_coef": "constant(0.4)"}},
        ),
        ("y ~ x", {"priors": {"threshold": "constant(5)", "sigma": "constant(0.5)"}}),
    ],
)
def test_gibbs_agrees_with_nuts(formula, options):
    data = (
        CASES["ln3"]
        .simulate(120, 2, group_sd=0.3)
        .assign(h=np.arange(120) % 5, w=1 + np.arange(120) // 60)
    )
    data.loc[data.y.idxmin(), "w"] = 1
    fits = [sound_fit(formula, data, family="ln3", method=m, **options) for m in ("gibbs", "nuts")]
    assert_same_posterior(*fits)


def test_a_poor_approximation_fails_and_names_nuts():
    data = CASES["beta"].simulate(600, 3, group_sd=1.5, groups=300)
    with pytest.warns(pb.DiagnosticWarning, match='k-hat.*method="nuts"'):
        idata = pb.fit(
            ["y ~ x", "phi ~ (1 | g)"], data, bounds=(10, 50), method="advi", seed=1, draws=100
        )
    assert not pb.diagnose(idata).ok


def test_a_large_table_keeps_its_gaussian_once_that_is_checked(monkeypatch):
    case = CASES["truncated_normal"]
    data = case.simulate(20_000, 4).assign(x=lambda d: d.x.round(1))
    monkeypatch.setattr(importance, "ROW_BUDGET", 1)
    idata = sound_fit("y ~ x", data, method="laplace", **case.arguments)
    assert len(np.unique(idata.posterior["sigma"])) == 4000
    assert_same_posterior(idata, sound_fit("y ~ x", data, **case.arguments), slack=0.07)


def test_short_and_divergent_runs_warn():
    data = CASES["beta"].simulate(50, 5)
    with pytest.warns(pb.DiagnosticWarning, match="effective sample size"):
        pb.fit("y ~ x", data, bounds=(10, 50), draws=20, seed=1)
    with pytest.warns(pb.DiagnosticWarning, match="divergent"):
        pb.fit("y ~ x", data[:5], bounds=(10, 50), adapt_delta=0.1, seed=1)
    with pytest.warns(pb.DiagnosticWarning, match="tree depth"):
        pb.fit("y ~ x", data, bounds=(10, 50), max_depth=1, seed=1)


def test_the_seed_alone_decides_the_draws(monkeypatch):
    case = CASES["ln3"]
    data = case.simulate(4500, 6)

    def draws(seed, cores, method):
        monkeypatch.setenv("PYBSTAN_CORES", str(cores))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pb.DiagnosticWarning)
            idata = pb.fit("y ~ x", data, family="ln3", method=method, draws=20, seed=seed)
        return pd.DataFrame(idata.posterior["threshold"].values)

    for method in ("nuts", "advi", "metropolis"):
        first = draws(1, 1, method)
        assert first.equals(draws(1, 6, method))
        assert not first.equals(draws(2, 1, method))
        assert not first.duplicated().any()
