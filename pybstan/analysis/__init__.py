"""Plain functions of a fit's InferenceData. None of them needs Stan."""

from pybstan.analysis.comparison import compare
from pybstan.analysis.components import membership
from pybstan.analysis.contrasts import effects
from pybstan.analysis.cross_validation import loo
from pybstan.analysis.diagnosis import Diagnosis, diagnose
from pybstan.analysis.estimates import priors, summary
from pybstan.analysis.prediction import predict, simulate
from pybstan.analysis.risk import capability, probability, quantile
from pybstan.analysis.scores import residuals

__all__ = [
    "Diagnosis",
    "capability",
    "compare",
    "diagnose",
    "effects",
    "loo",
    "membership",
    "predict",
    "priors",
    "probability",
    "quantile",
    "residuals",
    "simulate",
    "summary",
]
