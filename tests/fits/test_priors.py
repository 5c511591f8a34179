"""A stated prior means exactly the labelled quantity, and the priors in force are shown."""

import numpy as np
import pytest
from scipy import stats

import pybstan as pb
from pybstan.model.posterior import labelled_draws
from pybstan.results.fitted import open_fit
from pybstan.results.log_prior import priors_at_draws
from tests.cases import CASES
from tests.checks import sound_fit

DATA = CASES["beta"].simulate(48, 1).assign(x=lambda d: 100 + 5 * d.x, z=np.arange(48.0))
DATA["half"], RANGE = np.arange(48) % 2, (10, 50)
LAWS = {
    "normal(1, 2)": stats.norm(1, 2),
    "student_t(5, -1, 0.5)": stats.t(5, -1, 0.5),
    "cauchy(0, 1)": stats.cauchy(),
    "gamma(3, 2)": stats.gamma(3, scale=0.5),
    "inv_gamma(4, 2)": stats.invgamma(4, scale=2),
    "exponential(4)": stats.expon(scale=0.25),
    "lognormal(-1, 0.5)": stats.lognorm(0.5, scale=np.exp(-1)),
    "beta(2, 5)": stats.beta(2, 5),
    "uniform(0.2, 3)": stats.uniform(0.2, 2.8),
    "triangular(0.1, 0.3, 0.9)": stats.triang(0.25, 0.1, 0.8),
}


def prior_draws(formula, **options):
    idata = pb.fit(formula, DATA, prior_only=True, seed=1, progress=False, **options)
    return idata, dict(zip(*labelled_draws(open_fit(idata).posterior), strict=True))


def assert_follows(draws, cdf):
    assert stats.kstest(draws[:, ::8].ravel(), cdf).pvalue > 1e-4


@pytest.mark.filterwarnings("ignore::pybstan.DiagnosticWarning")
@pytest.mark.parametrize("prior", LAWS)
def test_each_law_on_each_kind_of_quantity(prior):
    labels = ["mu_coef[Intercept]", "mu_coef[x]", "phi", "theta", "mu_g_sd[z]"]
    _, draws = prior_draws(
        "y ~ x + z + (0 + z | g)",
        family="beta_rectangular",
        bounds=(10, 50),
        priors=dict.fromkeys(labels, prior),
    )
    law = LAWS[prior]
    for label, ends in zip(
        labels, [(-np.inf, np.inf)] * 2 + [(0, np.inf), (0, 1), (0, np.inf)], strict=True
    ):
        low, high = law.cdf(ends)
        assert_follows(
            draws[label], lambda x, low=low, high=high: (law.cdf(x) - low) / (high - low)
        )


def test_ismartinis_priors():
    priors = {"mu_coef": "normal(0, 3)", "tau": "gamma(4, 2)", "threshold": "normal(100, 5)"}
    _, draws = prior_draws("y ~ x + z", family="ln3", priors=priors)
    assert_follows(draws["mu_coef[x]"], stats.norm(0, 3).cdf)
    assert_follows(draws["mu_coef[z]"], stats.norm(0, 3).cdf)
    assert_follows(draws["sigma"] ** -2, stats.gamma(4, scale=0.5).cdf)
    assert_follows(draws["threshold"], stats.norm(100, 5).cdf)


def test_stated_priors_hold_through_the_thresholds_frame():
    priors = {"mu_coef[x]": "normal(0, 3)", "sigma": "gamma(4, 2)", "mu_g_sd": "gamma(3, 3)"}
    _, draws = prior_draws("y ~ x + z + (1 | g)", family="ln3", priors=priors)
    assert_follows(draws["mu_coef[x]"], stats.norm(0, 3).cdf)
    assert_follows(draws["sigma"], stats.gamma(4, scale=0.5).cdf)
    assert_follows(draws["mu_g_sd[Intercept]"], stats.gamma(3, scale=1 / 3).cdf)
    assert_follows(
        draws["mu_g_effect[g3, Intercept]"] / draws["mu_g_sd[Intercept]"], stats.norm.cdf
    )


def test_correlations_follow_lkj():
    _, draws = prior_draws("y ~ (x + z | g)", bounds=(10, 50), priors={"mu_g_corr": "lkj(1.5)"})
    for pair in ("Intercept, x", "Intercept, z", "x, z"):
        assert_follows(draws[f"mu_g_corr[{pair}]"], stats.beta(2, 2, -1, 2).cdf)


@pytest.mark.filterwarnings("ignore::pybstan.DiagnosticWarning")
@pytest.mark.parametrize(
    ("formulas", "options"),
    [
        (["y ~ x * z + (1 | g)", "phi ~ z"], {"family": "zero_one_inflated_beta", "bounds": RANGE}),
        (["y ~ 0 + g + z + (z | g)", "sigma ~ z"], {"family": "truncated_t", "bounds": RANGE}),
        (["y ~ x + (1 | g)"], {"family": "ln3"}),
        (["y ~ x + (x | g)", "threshold ~ 0 + C(half)"], {"family": "ln3"}),
    ],
)
def test_the_defaults_that_are_shown_are_the_ones_in_force(formulas, options):
    idata, draws = prior_draws(formulas, **options)
    assert set(pb.priors(idata).index) >= {
        label for label in draws if "_effect" not in label and "_corr" not in label
    }
    for label, one in priors_at_draws(open_fit(idata)).items():
        assert str(one.prior) in idata.attrs["priors"]
        # A threshold's draws are those under the smallest y.
        top = (
            one.prior.distribution.arguments[1] if label.startswith("threshold") else one.support[1]
        )
        law = one.prior.distribution.frozen()
        low, high = law.cdf([one.support[0], top])
        share = (law.cdf(one.quantity) - low) / (high - low)
        assert_follows(share.reshape(4, -1), stats.uniform.cdf)
        if (found := one.prior.cdf(draws[label].ravel())) is not None:
            np.testing.assert_allclose(found, share, atol=0.01)


def test_a_constant_fixes_a_value_and_the_rest_adapt():
    case = CASES["beta"]
    data = case.simulate(300, 2).assign(z=lambda d: d.x + np.sin(np.arange(300)))
    fixed = pb.summary(
        sound_fit(
            "y ~ x + z",
            data,
            priors={"mu_coef[z]": "constant(0)", "phi": "constant(20)"},
            **case.arguments,
        )
    )
    without = pb.summary(sound_fit("y ~ x", data, priors={"phi": "constant(20)"}, **case.arguments))
    assert fixed.loc[["mu_coef[z]", "phi"], ["mean", "sd"]].values.tolist() == [[0, 0], [20, 0]]
    assert (abs(fixed["mean"] - without["mean"]).dropna() <= 6 * without["mcse"]).all()


def test_everything_constant():
    priors = {"mu_coef[Intercept]": "constant(0.5)", "phi": "constant(7)"}
    idata = sound_fit("y ~ 1", DATA, bounds=(10, 50), priors=priors)
    assert pb.summary(idata)["mean"].tolist() == [0.5, 7]


def test_a_floor_holds_the_threshold():
    data = DATA.assign(y=np.random.default_rng(0).normal(10, 2, 48))
    threshold = sound_fit("y ~ 1", data, family="ln3", bounds=(0, None)).posterior["threshold"]
    assert 0 < threshold.min() < threshold.max() < data.y.min()


def test_the_ends_of_a_uniform_stay_in_order():
    priors = {"lower": "normal(0, 1)", "upper": "normal(0, 1)"}
    _, draws = prior_draws("y ~ 1", family="uniform", priors=priors)
    assert_follows(draws["upper"] - draws["lower"], stats.halfnorm(0, 2**0.5).cdf)
