"""The families' distributions, in NumPy. They know nothing of Stan or formulas."""

from pybstan.distributions.base import Distribution
from pybstan.distributions.beta import Beta
from pybstan.distributions.beta_mixture import BetaMixture
from pybstan.distributions.beta_rectangular import BetaRectangular
from pybstan.distributions.inflated import OneInflatedBeta, ZeroInflatedBeta, ZeroOneInflatedBeta
from pybstan.distributions.ln3 import LN3
from pybstan.distributions.ordered_beta import OrderedBeta
from pybstan.distributions.triangular import Triangular
from pybstan.distributions.truncated_normal import TruncatedNormal
from pybstan.distributions.truncated_t import TruncatedT
from pybstan.distributions.uniform import Uniform

__all__ = [
    "LN3",
    "Beta",
    "BetaMixture",
    "BetaRectangular",
    "Distribution",
    "OneInflatedBeta",
    "OrderedBeta",
    "Triangular",
    "TruncatedNormal",
    "TruncatedT",
    "Uniform",
    "ZeroInflatedBeta",
    "ZeroOneInflatedBeta",
]
