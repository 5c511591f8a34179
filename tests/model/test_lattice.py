"""The surrogate's polynomials and quadrature, against NumPy's and SciPy's own."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from pybstan.engine.surrogate.groups import Grouping, GroupPolynomials
from pybstan.engine.surrogate.lattice import draw_effects, mass_missed
from pybstan.engine.surrogate.monomials import horner, monomials, normal_mean, partial


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(1, 3), st.integers(1, 5), st.integers(0, 10**6))
def test_a_polynomial_its_derivative_and_its_normal_mean(size, degree, seed):
    rng = np.random.default_rng(seed)
    coefficients = {term: rng.normal(size=1) for term in monomials(size, degree)}

    def plainly(x):
        return sum(c * x[list(term)].prod(axis=0) for term, c in coefficients.items())

    x = rng.normal(size=(size, 4))
    np.testing.assert_allclose(horner(coefficients, x), plainly(x), atol=1e-10)
    slope = plainly(x + 1e-20j * (np.arange(size) == size - 1)[:, None]).imag / 1e-20
    found = horner(partial(coefficients, size - 1), x)
    np.testing.assert_allclose(np.broadcast_to(found, 4), slope, atol=1e-9)
    nodes, weights = special.roots_hermitenorm(3)
    grid, weight = (np.reshape(np.meshgrid(*[a] * size), (size, -1)) for a in (nodes, weights))
    mean = np.average(plainly(grid), weights=weight.prod(axis=0))
    assert normal_mean(coefficients) == pytest.approx(mean)


def one_group(coefficients):
    """Its log-likelihood has these coefficients, from the first power on."""
    terms = {(0,) * k: (np.array([0]), np.array([[c]])) for k, c in enumerate(coefficients, 1)}
    grouping = Grouping((0,), ("u",), np.array([[0]]), np.array([[0], [0], [1]]))
    return GroupPolynomials(grouping, np.zeros((1, 1, 1)), np.ones((1, 1, 1)), terms)


def test_a_likelihood_that_levels_off_under_a_wide_prior_has_mass_beyond_the_lattice():
    u, values = np.linspace(-6.5, 6.5, 101), np.tile([0.0, 20.0], (16, 1))
    found = []
    for floor in (-np.inf, -8):
        curve = np.polynomial.polynomial.polyfit(u, np.logaddexp(-(u**2) / 2, floor), 8)
        rng = np.random.default_rng(1)
        found.append(mass_missed(one_group(curve[1:]), values[:, :0], values, True, rng))
    # The level part has exp(-8) * 20 = 0.7% of the mass.
    assert found[0] < 1e-5 and 0.002 < found[1] < 0.02


@pytest.mark.parametrize("sd", [1e-6, 0.3, 1, 30])
def test_effects_are_drawn_from_their_skewed_conditional_with_the_density_that_is_stated(sd):
    def log_likelihood(u):
        return 0.3 * u - 0.5 * u**2 + 0.06 * u**3 - 0.01 * u**4

    groups = one_group([0.3, -0.5, 0.06, -0.01])
    values = np.tile([0.0, sd], (20_000, 1))
    log_ratio = draw_effects(groups, values[:, :0], values, np.random.default_rng(1))
    grid = np.linspace(-9, 9, 20_001) * min(sd, 1)
    mass = np.cumsum(np.exp(log_likelihood(grid)) * stats.norm.pdf(grid, 0, sd))
    assert stats.kstest(values[:, 0], lambda u: np.interp(u, grid, mass / mass[-1])).pvalue > 1e-3
    # Likelihood times prior over proposal is the marginal likelihood, at every draw.
    found = log_ratio + log_likelihood(values[:, 0]) + np.log(1.4 / np.sqrt(2 * np.pi))
    np.testing.assert_allclose(found, np.log(mass[-1] * (grid[1] - grid[0])), atol=0.01)
