"""A misspelt label is never a level of its own, and new or far rows are marked."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pybstan as pb
from pybstan.model.model import prepare
from pybstan.model.spec import checked_spec
from tests.cases import CASES
from tests.checks import sound_fit

NAMES = {"g0": "IBM", "g1": "North press", "g2": "Köln", "g3": "Acme Inc."}
DATA = CASES["beta"].simulate(120, 1, group_sd=0.5, groups=6).replace({"g": NAMES})
DATA = DATA.assign(speed=np.linspace(80, 160, 120), t=np.arange(120) + 100.0)
TYPOS = {
    "ibm": "IBM",
    "IBM ": "IBM",
    "ＩＢＭ": "IBM",
    "north press": "North press",
    "North  press": "North press",
    "Ko\u0308ln": "K\\xf6ln",
    "Acme Inc": "Acme Inc.",
}


def model_of(formula, data):
    return prepare(checked_spec(formula, bounds=(10, 50)), data)


def with_label(label):
    return DATA.assign(g=DATA.g.mask(DATA.index == 17, label))


@pytest.fixture(scope="module")
def idata():
    return sound_fit("y ~ log(speed) + offset(log(t) / 99) + (1 | g)", DATA, bounds=(10, 50))


@pytest.mark.parametrize("formula", ["y ~ g", "y ~ (1 | g)", ["y ~ x", "phi ~ C(g)"]])
@pytest.mark.parametrize("typo", TYPOS)
def test_fitting_names_both_spellings_and_the_row(formula, typo):
    with pytest.raises(pb.InputError, match=r"index 17\).*Categorical") as caught:
        model_of(formula, with_label(typo))
    assert TYPOS[typo] in str(caught.value)
    assert model_of(formula, with_label(typo).astype({"g": "category"})).table.g.nunique() == 7


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from([str.upper, str.lower, str.swapcase]), st.text(" \t\u00a0", max_size=2))
def test_any_change_of_case_and_padding_is_caught(case, padding):
    with pytest.raises(pb.InputError, match="differ only"):
        model_of("y ~ g", with_label(padding + case("North press") + padding))


def test_a_comparison_and_the_keys_of_many_fits_are_checked_too():
    with pytest.raises(pb.InputError, match='the label is "IBM"'):
        model_of('y ~ I(g == "ibm" | g == "g4")', DATA)
    with pytest.raises(pb.InputError, match='"ibm" and "IBM"'):
        pb.fit_many("y ~ x", with_label("ibm"), by="g", bounds=(10, 50))


@pytest.mark.parametrize("typo", TYPOS)
def test_predicting_and_updating_name_the_near_match(idata, typo):
    for call in (pb.predict, pb.simulate, pb.update):
        with pytest.raises(pb.InputError, match=r"not among the fitted ones.*index 17\)") as caught:
            call(idata, with_label(typo))
        assert TYPOS[typo] in str(caught.value)


def test_new_labels_are_checked_against_each_other(idata):
    with pytest.raises(pb.InputError, match='"Other" and "other"|"other" and "Other"'):
        pb.predict(idata, {"speed": 100, "t": 100, "g": ["other", "Other"]})


def test_new_groups_and_far_rows_are_marked(idata):
    new = {"speed": [120, 120, 1200, 165, 20], "t": 1, "g": ["IBM", "other", "IBM", "IBM", "IBM"]}
    results = [
        pb.predict(idata, new),
        pb.predict({"one": idata}, new),
        pb.probability(idata, new, above=30),
        pb.quantile(idata, new, q=0.9),
        pb.capability(idata, new, usl=45),
        pb.simulate(idata, new),
    ]
    for result in results:
        assert np.flatnonzero(result["new_group"]).tolist() == [1]
        assert np.flatnonzero(result["extrapolated"]).tolist() == [2, 4]
    assert pb.effects(idata, "speed", new)["extrapolated"].all()
    assert "new_group" not in pb.predict(idata, new, groups="typical")
    assert list(pb.predict(idata, DATA[:9])) == list(pb.predict(idata))


def test_new_rows_that_lack_a_column(idata):
    for call in (pb.predict, pb.update):
        with pytest.raises(pb.InputError, match='new rows lack the column "speed"'):
            call(idata, DATA.drop(columns="speed"))


@pytest.mark.parametrize("z", [DATA.x, DATA.x.round(1), (1e4 * DATA.x).round()])
def test_a_measurement_names_no_groups_unless_it_is_a_categorical(z):
    with pytest.raises(pb.InputError, match='"z" stands after a bar'):
        model_of("y ~ (1 | z)", DATA.assign(z=z))
    assert model_of("y ~ (1 | z)", DATA.assign(z=pd.Categorical(z))).groupings == ["z"]


@pytest.mark.parametrize("z", [np.arange(120) % 12 / 4, np.arange(120), np.arange(120) // 2 * 977])
def test_doses_and_ids_name_groups(z):
    assert model_of("y ~ (1 | z)", DATA.assign(z=z)).groupings == ["z"]
