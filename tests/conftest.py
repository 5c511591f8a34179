import functools
import re

import pytest

import pybstan as pb
from tests.cases import CASES

# `make slow-tests` runs these, and `make test` and CI leave them out. Each is a test's name, with a
# pattern for the ids of its slow cases.
SLOW = {
    "test_a_weight_is_a_repeat": "truncated_t",
    "test_the_ess_of_resampled_draws_counts_their_repeats": "",
    "test_the_long_tail_of_a_level_whose_one_row_may_be_an_outlier_is_kept": "",
    "test_every_kind_of_surrogate_agrees_with_the_rows_in_the_tails_too": "phi|crossed|slopes",
    "test_real_series_agree_with_maximum_likelihood": "unemployment_ar",
    "test_the_engine_and_the_export_have_one_posterior": "^(?!zero_one_inflated_beta with all)",
    "test_plain_cmdstanpy_gives_the_fits_posterior": "",
    "test_an_export_is_valid_and_holds_only_what_it_uses": "^beta_mixture",
    "test_every_family_finds_its_autocorrelation_and_forecasts_by_it": "_t$|inflated|ordered",
    "test_pooling_is_closer_to_the_truth_than_separate_fits": "",
    "test_an_ungauged_site_gets_the_regions_distribution_at_its_size": "",
    "test_many_rows_and_draws_agree_with_each_cell_integrated_alone": "mixture|rect|inflated",
    "test_tolerance_window_and_monitor_hold_their_rates_in_simulation": "mixture|rectangular",
    "test_gibbs_agrees_with_nuts": "options[2-5]",
    "test_ranks_are_uniform": "groups|ln3",
    "test_each_law_on_each_kind_of_quantity": "cauchy",
    "test_a_slice_of_the_untidy_study": "",
    "test_a_rare_level_in_two_clusters_gets_both_its_modes_or_a_warning": "1.5",
    "test_a_threshold_per_site_biases_neither_sigma_nor_the_floods": "",
    "test_a_level_that_is_wholly_forgotten_lives_on_under_its_prior": "g2",
    "test_every_family_follows_a_curve": "mixture|_t$|triangular",
    "test_every_family_takes_groups": "mixture|_t$|triangular",
    "test_a_smooth_is_saved_updated_exported_and_reported": "",
    "test_groups_save_report_and_the_command": "",
    "test_pooled_predictions": "",
    "test_a_formula_that_is_read_differently_today_keeps_its_terms_in_an_update": "measured",
    "test_examples_run": "^(stan|command|many-fits)$",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        name, _, case = item.name.removesuffix("]").partition("[")
        if name in SLOW and re.search(SLOW[name], case) and not item.get_closest_marker("matrix"):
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
