"""Quantiles of many betas at once come from a series, and must invert SciPy's CDF."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from pybstan.distributions import Beta
from pybstan.distributions.surface import interpolated


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    st.floats(-6, 6),
    st.floats(-1, 12),
    st.floats(0, 1.5),
    st.sampled_from([1e-9, 0.00135, 0.5, 0.99]),
)
def test_many_quantiles_invert_the_cdf(eta, log_phi, spread, q):
    rng = np.random.default_rng(0)
    mu = special.expit(eta + spread * rng.normal(size=(2000, 5)))
    phi = np.exp(log_phi + 0.1 * rng.normal(size=(2000, 1)))
    found = Beta(mu, phi).ppf(q)[::50]
    law = stats.beta((mu * phi)[::50], ((1 - mu) * phi)[::50])
    # SciPy's CDF is the reference: its own inverse is off by 1e-8 at some symmetric medians.
    representable = (found > 1e-200) & (found < 1 - 1e-6)
    assert (law.cdf(found * (1 - 1e-9)) <= q)[representable].all()
    assert (law.cdf(found * (1 + 1e-9)) >= q)[representable].all()


def test_a_series_is_used_only_where_it_holds():
    u, v = np.linspace(-1, 1, 100)[:, None], np.linspace(0, 1, 100)
    np.testing.assert_allclose(
        interpolated(lambda u, v: np.sin(u * v), u, v), np.sin(u * v), atol=1e-12
    )
    assert interpolated(lambda u, v: np.abs(u - v), u, v) is None
