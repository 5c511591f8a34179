import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

from pybstan.distributions import TruncatedT


def test_large_arrays_give_scipys_tails():
    nu = np.geomspace(0.05, 1e9, 60)[:, None]
    z = np.r_[0, np.geomspace(1e-3, 40, 200), np.geomspace(50, 1e100, 30), np.inf]
    expected = stats.t.sf(z, nu)
    law, shown = TruncatedT(mu=0, sigma=1, nu=nu), expected > 1e-190
    z = np.broadcast_to(z, expected.shape)
    assert_allclose(law.sf(z)[shown], expected[shown], rtol=1e-11)
    assert_allclose(law.cdf(z), 1 - expected, rtol=1e-11)
