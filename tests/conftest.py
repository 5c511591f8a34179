import functools

import pytest

import pybstan as pb
from tests.cases import CASES


@functools.cache
def _fit_of(family):
    case = CASES[family]
    return pb.fit(case.formula, case.simulate(200, 1), seed=1, progress=False, **case.arguments)


@pytest.fixture(scope="session")
def fit_of():
    """A default fit of a family's case on ``CASES[family].simulate(200, 1)``, made once."""
    return _fit_of


@pytest.fixture(params=list(CASES))
def case(request):
    """Each family's case in turn."""
    return CASES[request.param]
