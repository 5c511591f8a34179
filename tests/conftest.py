import functools

import pytest

import pybstan as pb
from tests.cases import CASES

# `make slow-tests` runs these, so that `make test` stays short.
SLOW = (
    "test_a_weight_is_a_repeat[truncated_t]",
    "test_the_ess_of_resampled_draws_counts_their_repeats",
    "test_the_long_tail_of_a_level_whose_one_row_may_be_an_outlier_is_kept",
    "test_every_kind_of_surrogate_agrees_with_the_rows_in_the_tails_too[groups on phi too]",
    "test_real_series_agree_with_maximum_likelihood[unemployment_ar]",
    *(
        f"test_the_engine_and_the_export_have_one_posterior[{case}]"
        for case in (
            "bounded and constant coefficients",
            "smooths",
            "thresholds by level",
            "ordered_beta in series",
            "pooled thresholds above a floor",
        )
    ),
    *(
        f"test_every_family_finds_its_autocorrelation_and_forecasts_by_it[{family}]"
        for family in (
            "truncated_t",
            "zero_inflated_beta",
            "one_inflated_beta",
            "zero_one_inflated_beta",
            "ordered_beta",
        )
    ),
    *(
        f"test_pooling_is_closer_to_the_truth_than_separate_fits[truth{i}-more{i}-options{i}]"
        for i in (1, 2, 3)
    ),
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.name in SLOW:
            item.add_marker("slow")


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
