"""Plain functions of a fit's InferenceData. None of them needs Stan."""

from pybstan.analysis.estimates import priors, summary

__all__ = ["priors", "summary"]
