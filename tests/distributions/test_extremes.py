"""Parameters and values at the limits of floating point."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mpmath import mp, mpf

from pybstan import distributions as d

INF = np.inf
MUS = [1e-300, 1e-16, 0.3, 0.9, 1 - 1e-16]
PHIS = [1e-3, 0.05, 2, 300, 1e6, 1e12]
SCALES = {"mu": [-1e5, -30, 0, 0.5, 3, 1e5], "sigma": [1e-3, 1, 1e6]}
SIDES = {"lower": [-INF, 0], "upper": [1, INF]}
Y = np.array(
    [-INF, -1e300, -1, 0, 5e-324, 1e-300, 1e-20, 0.3, 0.3 + 1e-9, 1 - 2**-53, 1, 100, 1e300, INF]
)


def grid(kind, **values):
    """One law with a row for each combination of the values."""
    columns = np.transpose(list(product(*values.values())))[:, :, None]
    return kind(**dict(zip(values, columns, strict=True)))


LAWS = [
    grid(d.Beta, mu=MUS, phi=PHIS, upper=[1, 100]),
    grid(d.BetaRectangular, mu=MUS, phi=PHIS, theta=[0, 0.1, 1]),
    grid(d.ZeroOneInflatedBeta, mu=MUS, phi=PHIS, theta=[0, 0.3, 1], p=[0, 1]),
    grid(d.OrderedBeta, mu=MUS, phi=PHIS, cut_lower=[-60, 1], cut_upper=[2, 60]),
    grid(d.BetaMixture, mu1=MUS, phi1=PHIS, weight1=[0, 0.3], mu2=[0.6], phi2=[0.1, 1e4]),
    grid(d.TruncatedNormal, **SCALES, **SIDES),
    grid(d.TruncatedT, **SCALES, **SIDES, nu=[0.3, 1, 2, 30, 1e4]),
    grid(d.LN3, mu=[-40, 0, 20], sigma=[1e-6, 1, 30], threshold=[0, -3, 1e9]),
    grid(d.Triangular, mode=[0, 1e-300, 0.3, 1]),
]
each_law = pytest.mark.parametrize("law", LAWS, ids=lambda law: type(law).__name__)


@each_law
def test_probabilities_sum_to_one_and_nothing_is_nan(law):
    assert np.all(law.logpdf(Y) < INF)
    assert not np.isnan(law.mean()).any()
    assert np.all(law.var() >= 0)
    np.testing.assert_allclose(law.cdf(Y) + law.sf(Y), 1, rtol=1e-9)
    np.testing.assert_allclose(np.exp(law.logcdf(Y)) + np.exp(law.logsf(Y)), 1, rtol=1e-9)
    np.testing.assert_allclose(np.exp(law.log_interval(Y[:-1], Y[1:])).sum(axis=1), 1, rtol=1e-9)


@each_law
def test_draws_have_a_density_and_touch_a_bound_only_by_its_mass(law):
    y = law.rvs((law.shape[0], 100), random_state=1)
    lower, upper = law.support()
    assert np.all(np.isfinite(law.logpdf(y)))
    assert np.all(((lower < y) & (y < upper)) | (law.mass(y) > 0))


@each_law
def test_quantiles_are_right_to_a_few_floats(law):
    levels = np.array([1e-40, 1e-9, 0.01, 0.5, 0.8])
    for y, tail, sign in (law.ppf(levels), law.cdf, 1), (law.isf(levels), law.sf, -1):
        slack = sign * (1e-14 * np.abs(y) + 1e-320)
        assert np.all(tail(y - slack) <= levels * (1 + 1e-7))
        assert np.all(tail(y + slack) >= levels * (1 - 1e-7))


@pytest.mark.parametrize(
    ("mu", "phi", "y"), [(1e-300, 2, 0.9), (1e-300, 300, 0.2), (0.1, 1e4, 0.5)]
)
def test_beta_tails_that_underflow(mu, phi, y):
    with mp.workdps(40):
        a, b = mpf(mu) * phi, (1 - mpf(mu)) * phi
        expected = float(mp.log(mp.betainc(b, a, 0, 1 - mpf(y), regularized=True)))
    assert d.Beta(mu, phi).logsf(y) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("y", [0.3, 0.3 + 1e-6, 0.5, 1e-300])
def test_beta_density_with_huge_precision(y):
    with mp.workdps(60):
        a, b = mpf(0.3) * 10**12, (1 - mpf(0.3)) * 10**12
        expected = (a - 1) * mp.log(y) + (b - 1) * mp.log1p(-mpf(y)) - mp.log(mp.beta(a, b))
    assert d.Beta(0.3, 1e12).logpdf(y) == pytest.approx(float(expected), rel=1e-10)


def test_t_tails_at_the_largest_floats():
    law = d.TruncatedT(mu=0, sigma=[[1e-3], [1]], nu=0.3)
    assert law.cdf([-1.7e308, 1.7e308]) == pytest.approx(np.array([[0, 1], [0, 1]]), abs=1e-80)


def test_beta_tail_where_the_share_underflows():
    # With shapes (a, 1) the CDF is share^a.
    law = d.Beta(mu=0.001 / 1.001, phi=1.001, upper=100)
    assert law.logcdf(5e-324) == pytest.approx(0.001 * (np.log(5e-324) - np.log(100)), rel=1e-12)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.floats(-60, 60), st.floats(-12, 1))
def test_normal_and_lognormal_intervals_match_mpmath(a, log_width):
    def expected(low, high):
        sign = -1 if low > 0 else 1
        return float(mp.log(abs(mp.ncdf(sign * high) - mp.ncdf(sign * low))))

    ends = np.array([a, a + 10**log_width])
    with mp.workdps(50):
        normal, lognormal = expected(*map(mpf, ends)), expected(*map(mp.log, np.exp(ends)))
    assert d.TruncatedNormal(0, 1).log_interval(*ends) == pytest.approx(normal, rel=1e-9, abs=1e-9)
    assert d.LN3(0, 1).log_interval(*np.exp(ends)) == pytest.approx(lognormal, rel=1e-9, abs=1e-9)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.floats(0.001, 0.999), st.floats(-2, 3), st.floats(1e-9, 0.999), st.floats(-10, -0.01))
def test_beta_intervals_match_mpmath(mu, log_phi, a, log_share):
    phi, b = 10**log_phi, a + (1 - a) * 10**log_share
    with mp.workdps(60):
        shapes, ends = [mpf(mu) * phi, (1 - mpf(mu)) * phi], [mpf(a), mpf(b)]
        if a > mu:
            shapes, ends = shapes[::-1], [1 - ends[1], 1 - ends[0]]
        expected = float(mp.log(mp.betainc(*shapes, *ends, regularized=True)))
    assert d.Beta(mu, phi).log_interval(a, b) == pytest.approx(expected, rel=1e-9, abs=1e-9)
