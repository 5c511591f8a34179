"""What must hold for every law. A new law adds rows to CASES."""

import pickle

import numpy as np
import pytest
from scipy import integrate, stats

from pybstan import distributions as d

CASES = [
    (d.Beta, {"mu": 0.3, "phi": 5}),
    (d.Beta, {"mu": 0.6, "phi": 5e4, "lower": -5, "upper": 3}),
    (d.BetaRectangular, {"mu": 0.8, "phi": 300, "theta": 0.1, "lower": 0, "upper": 100}),
    (d.ZeroInflatedBeta, {"mu": 0.3, "phi": 5, "theta": 0.65}),
    (d.OneInflatedBeta, {"mu": 0.6, "phi": 9, "theta": 0.25, "lower": -5, "upper": 3}),
    (d.ZeroOneInflatedBeta, {"mu": 0.4, "phi": 4, "theta": 0.35, "p": 0.7, "upper": 100}),
    (d.OrderedBeta, {"mu": 0.7, "phi": 6, "cut_lower": -1, "cut_upper": 2, "lower": -2}),
    (d.BetaMixture, {"mu1": 0.1, "phi1": 200, "weight1": 0.35, "mu2": 0.8, "phi2": 90}),
    (
        d.BetaMixture,
        {"mu1": 0.2, "phi1": 9, "weight1": 0.2, "mu2": 0.5, "phi2": 400, "weight2": 0.5}
        | {"mu3": 0.9, "phi3": 30, "weight3": 0.3, "lower": 10, "upper": 20},
    ),
    (d.TruncatedNormal, {"mu": 0.7, "sigma": 0.2, "lower": 0, "upper": 1}),
    (d.TruncatedNormal, {"mu": -3, "sigma": 0.05, "lower": 0, "upper": 5}),
    (d.TruncatedNormal, {"mu": 1e5, "sigma": 1, "upper": 0}),
    (d.TruncatedNormal, {"mu": 0.3, "sigma": 1e6, "lower": 0, "upper": 1}),
    (d.TruncatedNormal, {"mu": 1, "sigma": 2}),
    (d.TruncatedT, {"mu": 1, "sigma": 2, "nu": 7, "lower": 0}),
    (d.TruncatedT, {"mu": 1, "sigma": 0.1, "nu": 0.3, "lower": -2, "upper": 50}),
    (d.TruncatedT, {"mu": 1, "sigma": 0.1, "nu": 1, "lower": -2, "upper": 50}),
    (d.TruncatedT, {"mu": 1, "sigma": 0.1, "nu": 2 + 1e-9, "lower": -2, "upper": 50}),
    (d.TruncatedT, {"mu": 110, "sigma": 25, "nu": 4, "lower": 0, "upper": 100}),
    (d.TruncatedT, {"mu": -80, "sigma": 1, "nu": 1e4, "lower": 0}),
    (d.LN3, {"mu": 0.5, "sigma": 0.6, "threshold": -3}),
    (d.Triangular, {"mode": -2, "lower": -5, "upper": 3}),
    (d.Triangular, {"mode": 0}),
    (d.Triangular, {"mode": 1}),
    (d.Uniform, {"lower": -5, "upper": 3}),
]
LEVELS = np.array([1e-6, 0.001, 0.1, 0.3, 0.5, 0.7, 0.9, 0.999, 1 - 1e-6])
OF_Y = ["pdf", "logpdf", "cdf", "logcdf", "sf", "logsf", "mass", "prob_below"]


@pytest.fixture(params=CASES, ids=lambda case: case[0].__name__)
def case(request):
    return request.param


@pytest.fixture
def law(case):
    return case[0](**case[1])


def knots(law):
    """Points that cut the support into pieces on which the density is smooth."""
    return np.unique([*law.support(), *law.ppf(LEVELS), getattr(law, "mode", law.ppf(0.5))])


def integral(law, function, a, b):
    def integrand(y):
        return np.where(law.mass(y) > 0, 0, law.pdf(y)) * function(y)

    return integrate.tanhsinh(integrand, a, b, atol=1e-300, rtol=1e-12, minlevel=4).integral


def expectation(law, function):
    points = knots(law)
    on_bounds = sum(law.mass(y) * function(y) for y in law.support() if np.isfinite(y))
    return integral(law, function, points[:-1], points[1:]).sum() + on_bounds


def test_every_law_has_a_case():
    assert {kind.__name__ for kind, _ in CASES} == set(d.__all__) - {"Distribution"}


def test_total_probability_and_moments_match_quadrature(law):
    assert expectation(law, np.ones_like) == pytest.approx(1, rel=1e-9)
    mean = expectation(law, lambda y: y)
    assert law.mean() == pytest.approx(mean, rel=1e-9, abs=0)
    assert law.var() == pytest.approx(expectation(law, lambda y: (y - mean) ** 2), rel=1e-9, abs=0)


def test_cdf_is_the_integral_of_the_density(law):
    y = knots(law)
    pieces = np.append(0, integral(law, np.ones_like, y[:-1], y[1:])) + law.mass(y)
    assert law.cdf(y) == pytest.approx(np.cumsum(pieces), rel=1e-8, abs=0)
    assert np.exp(law.log_interval(y[:-1], y[1:])) == pytest.approx(pieces[1:], rel=1e-8, abs=0)


def test_tails_agree_with_each_other(law):
    lower, upper = law.support()
    y = np.array([-np.inf, lower - 1, *knots(law), upper + 1, np.inf])
    assert law.cdf(y) + law.sf(y) == pytest.approx(1, abs=1e-11)
    assert law.prob_below(y) + law.mass(y) == pytest.approx(law.cdf(y), abs=1e-14)
    assert np.exp(law.logcdf(y)) == pytest.approx(law.cdf(y), rel=1e-10, abs=0)
    assert np.exp(law.logsf(y)) == pytest.approx(law.sf(y), rel=1e-10, abs=0)
    assert law.log_interval(-np.inf, y) == pytest.approx(law.logcdf(y), abs=1e-9)
    assert law.log_interval(y, np.inf) == pytest.approx(law.logsf(y), abs=1e-9)
    assert np.all(law.log_interval(y, y) == -np.inf)
    assert np.all(law.log_interval(y[1:], y[:-1]) == -np.inf)
    assert np.all(law.logpdf(y[[0, 1, -2, -1]]) == -np.inf)


def test_a_narrow_interval_is_density_times_width(law):
    a = law.ppf(LEVELS[1:-1])
    a = a[law.mass(a) == 0]
    b = a + 1e-12 * np.sqrt(law.var()) + 4 * np.abs(np.spacing(a))
    assert law.log_interval(a, b) == pytest.approx(law.logpdf(a) + np.log(b - a), abs=1e-8)


def test_quantiles_invert_the_tails(law):
    y = law.ppf(LEVELS)
    assert np.all(law.prob_below(y) <= LEVELS * (1 + 1e-8))
    assert np.all(law.cdf(y) >= LEVELS * (1 - 1e-8))
    y = law.isf(LEVELS)
    assert np.all(law.sf(y) <= LEVELS * (1 + 1e-8))
    assert np.all(law.sf(y) + law.mass(y) >= LEVELS * (1 - 1e-8))


def test_extreme_quantiles_stay_in_the_support(law):
    y = np.append(law.ppf([0, 1e-300, 1e-20, 0.5]), law.isf([1e-20, 1e-300, 0]))
    lower, upper = law.support()
    assert np.all(y[:-1] <= y[1:])
    assert (y[0], y[-1]) == (lower, upper)


def test_draws_follow_the_cdf(law):
    rng = np.random.default_rng(1)
    y = law.rvs(5000, rng)
    assert np.all(np.isfinite(law.logpdf(y)))
    levels = law.prob_below(y) + rng.random(y.size) * law.mass(y)
    assert stats.kstest(levels, "uniform").pvalue > 1e-4
    assert np.array_equal(y, law.rvs(5000, random_state=1))


def test_scalars_give_scalars_and_missing_values_stay_missing(law):
    results = [getattr(law, name)(0.5) for name in [*OF_Y, "ppf", "isf"]]
    results += [law.mean(), law.var(), law.rvs(), law.log_interval(0.2, 0.5), *law.support()]
    assert all(isinstance(result, float) for result in results)
    assert all(np.isnan(getattr(law, name)(np.nan)) for name in OF_Y)
    assert pickle.loads(pickle.dumps(law)).mean() == law.mean()


def test_each_parameter_broadcasts(case, law):
    kind, parameters = case
    y = knots(law)
    for name, value in parameters.items():
        wide = kind(**parameters | {name: np.full((2, 1), value)})
        calls = [(method, [y]) for method in OF_Y]
        calls += [("ppf", [LEVELS]), ("log_interval", [y[:-1], y[1:]]), ("mean", []), ("var", [])]
        for method, arguments in calls:
            expected = np.tile(getattr(law, method)(*arguments), (2, 1))
            np.testing.assert_allclose(getattr(wide, method)(*arguments), expected, strict=True)
        assert wide.rvs().shape == wide.support()[0].shape == (2, 1)
        assert wide.rvs((4, 2, 3)).shape == (4, 2, 3)
        assert wide.cdf([]).shape == wide.ppf([]).shape == (2, 0)
