import warnings

import pytest

import pybstan as pb


@pytest.fixture(scope="session")
def quick_fit():
    """A fit of 200 draws: too few to pass the diagnostics, and enough to check arithmetic."""

    def fit(formula, data, **options):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pb.DiagnosticWarning)
            options = {"draws": 100, "chains": 2, "seed": 1, "progress": False} | options
            return pb.fit(formula, data, **options)

    return fit
