"""What the parameters mean, and which are refused."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from pybstan import distributions as d
from pybstan.errors import InputError

TWO = {"mu1": 0.2, "phi1": 10, "weight1": 0.3, "mu2": 0.7, "phi2": 40}


def test_ordered_beta_follows_its_cut_points():
    law, eta = d.OrderedBeta(0.7, 10, -1, 2, upper=100), special.logit(0.7)
    low, high = special.expit(-1 - eta), special.expit(eta - 2)
    inside = (1 - low - high) * stats.beta(7, 3, scale=100).pdf(40)
    assert law.pdf([0, 40, 100]) == pytest.approx([low, inside, high], rel=1e-12)
    assert law.mass([0, 40, 100]) == pytest.approx([low, 0, high], rel=1e-12)


def test_mixtures_weigh_their_components():
    expected = 0.3 * stats.beta(2, 8).pdf(0.4) + 0.7 * stats.beta(28, 12).pdf(0.4)
    assert d.BetaMixture(**TWO).pdf(0.4) == pytest.approx(expected, rel=1e-12)
    assert d.BetaMixture(**TWO, weight2=0.7).pdf(0.4) == pytest.approx(expected, rel=1e-12)
    parts = d.BetaRectangular(0.3, 5, 0.25).components()
    assert [(weight, type(law)) for weight, law in parts] == [(0.75, d.Beta), (0.25, d.Uniform)]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.floats(0.01, 0.99), st.floats(0.01, 0.99))
def test_the_edge_of_a_point_mass_belongs_to_it(theta, p):
    law = d.ZeroOneInflatedBeta(0.4, 5, theta, p, lower=2, upper=3)
    assert law.ppf(law.cdf(2)) == law.isf(law.sf(2)) == 2
    assert law.prob_below(2) == 0


def test_invalid_elements_are_counted_and_shown():
    with pytest.raises(InputError, match=r"0 < mu < 1, but got mu=1.5 \(2 of 3 values; index 1, 2"):
        d.Beta([0.5, 1.5, np.nan], 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: d.Beta(0.5, 0), "0 < phi"),
        (lambda: d.Beta("half", 2), "mu must be a number"),
        (lambda: d.Beta(0.5, 2, upper=None), "finite bounds"),
        (lambda: d.Beta([0.1, 0.2], [1, 2, 3]), r"mu has \(2,\), phi has \(3,\)"),
        (lambda: d.Beta([0.1, 0.2], 2).cdf([1, 2, 3]), "broadcast"),
        (lambda: d.Beta([0.1, 0.2], 2).rvs(3), "size=3"),
        (lambda: d.Beta(0.5, 2).ppf(95), "0 <= q <= 1"),
        (lambda: d.BetaRectangular(0.5, 2, 1.1), "0 <= theta <= 1"),
        (lambda: d.ZeroInflatedBeta(0, 2, 0.1), "0 < mu < 1"),
        (lambda: d.OneInflatedBeta(0.5, 2, -0.1), "0 <= theta <= 1"),
        (lambda: d.ZeroOneInflatedBeta(0.5, 2, 0.1, 2), "0 <= p <= 1"),
        (lambda: d.OrderedBeta(0.5, 2, 1, -1), "cut_lower < cut_upper"),
        (lambda: d.BetaMixture(mu1=0.5, phi1=2), "two or more"),
        (lambda: d.BetaMixture(**TWO, sigma=1), "sigma"),
        (lambda: d.BetaMixture(**TWO, weight2=0.5), "sum to 1"),
        (lambda: d.BetaMixture(**TWO, weight2=0.8, mu3=0.5, phi3=1), "sum to 1"),
        (lambda: d.TruncatedNormal(0, 1, 2, 2), "lower < upper"),
        (lambda: d.TruncatedNormal(np.inf, 1), "mu=inf"),
        (lambda: d.TruncatedT(0, 1, 0), "0 < nu"),
        (lambda: d.LN3(0, -1), "0 < sigma"),
        (lambda: d.Triangular(2), "lower <= mode <= upper"),
        (lambda: d.Uniform(0, np.inf), "finite bounds"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
