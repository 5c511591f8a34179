"""Bayesian regression for bounded data, in Python on Stan.

Names are imported on first use, so that importing the package costs nothing.
"""

from importlib import import_module

from pybstan.errors import DiagnosticWarning, InputError, StanError

_HOMES = {
    "fitting": "fit",
    "updating": "update",
    "many": "fit_many",
    "reporting": "report",
    "results.storage": "save load",
    "stan.export": "stan_code stan_data",
    "analysis.comparison": "compare",
    "analysis.components": "membership",
    "analysis.contrasts": "effects",
    "analysis.cross_validation": "loo",
    "analysis.diagnosis": "diagnose",
    "analysis.estimates": "priors summary",
    "analysis.explained": "r_squared",
    "analysis.hypotheses": "hypothesis",
    "analysis.monitoring": "monitor",
    "analysis.prediction": "predict simulate",
    "analysis.risk": "capability probability quantile",
    "analysis.scores": "residuals",
    "analysis.tolerance_intervals": "tolerance",
    "analysis.windows": "window",
}
_FUNCTIONS = {name: module for module, names in _HOMES.items() for name in names.split()}
_MODULES = ("datasets", "distributions", "plots")

__all__ = ["DiagnosticWarning", "InputError", "StanError", *_FUNCTIONS, *_MODULES]


def __getattr__(name: str):  # type: ignore[no-untyped-def]
    if name in _MODULES:
        return import_module(f"pybstan.{name}")
    if name in _FUNCTIONS:
        return getattr(import_module(f"pybstan.{_FUNCTIONS[name]}"), name)
    if name == "__version__":
        return import_module("importlib.metadata").version("pybstan")
    ours = import_module("pybstan.spellings").CALLS.get(name)
    hint = f". Use {ours}" if ours else ""
    raise AttributeError(f"module 'pybstan' has no attribute {name!r}{hint}")


def __dir__() -> list[str]:
    return __all__
