"""The estimator in scikit-learn's own tools."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import pybstan as pb
from pybstan.sklearn import Regressor
from tests.cases import CASES

DATA = CASES["beta"].simulate(120, 1)
X, Y = DATA[["x", "g"]], DATA["y"]
OPTIONS = {"bounds": (10, 50), "seed": 1}


def test_it_gives_what_fit_and_predict_give_and_pickles():
    shuffled = Y.set_axis(Y.index[::-1])
    model = Regressor("y ~ x + (1 | g)", **OPTIONS).fit(X, shuffled)
    expected = pb.predict(pb.fit("y ~ x + (1 | g)", DATA, **OPTIONS), X)["mean"]
    for one in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(one.predict(X), expected, rtol=1e-12)
        assert pb.diagnose(one.idata_).ok
    np.testing.assert_array_equal(model.predict(pl.from_pandas(X)), model.predict(X))
    assert list(X) == ["x", "g"] and clone(model).get_params() == model.get_params()


@pytest.mark.parametrize("sparse", [0, 1])
def test_a_pipeline_gives_the_formulas_answer(sparse):
    steps = (StandardScaler(), ["x"]), (OneHotEncoder(drop="first"), ["g"])
    columns = make_column_transformer(*steps, sparse_threshold=sparse)
    found = make_pipeline(columns, Regressor(**OPTIONS)).fit(X, Y).predict(X)
    expected = pb.predict(pb.fit("y ~ x + g", DATA, **OPTIONS), X)["mean"]
    np.testing.assert_allclose(found, expected, atol=0.02 * Y.std())


def test_cross_validation_finds_the_predictor():
    flat = cross_val_score(Regressor("y ~ 1", **OPTIONS), X, Y, cv=2, error_score="raise")
    grid = {"formula": ["y ~ 1", "y ~ x"]}
    search = GridSearchCV(Regressor(**OPTIONS), grid, cv=2, n_jobs=2, error_score="raise").fit(X, Y)
    assert search.best_params_ == {"formula": "y ~ x"} and search.best_score_ > 0.1 > flat.max()
    assert search.cv_results_["mean_test_score"][0] == pytest.approx(flat.mean())


def test_weights_repeat_rows():
    weight = np.where(Y.median() < Y, 3, 1)
    model = Regressor("y ~ 1", **OPTIONS).fit(X, Y, sample_weight=weight)
    assert model.predict(X[:1])[0] == pytest.approx(np.average(Y, weights=weight), rel=0.01)


def test_the_default_formula_takes_any_name_and_leaves_out_marks_of_censoring():
    table = pd.DataFrame({"y": DATA.x, "a b~": DATA.x**2, "over": Y > 40})
    model = Regressor(censored={"over": "right"}, **OPTIONS).fit(table, Y.clip(upper=40))
    assert len(pb.summary(model.idata_)) == 4 and model.predict(table).shape == (120,)


def test_misuse_is_named():
    with pytest.raises(NotFittedError):
        Regressor().predict(X)
    with pytest.raises(pb.InputError, match="X has 120 rows, but y has 119"):
        Regressor().fit(X, Y[1:])
    with pytest.raises(pb.InputError, match="a name for y"):
        Regressor("x + g").fit(X, Y)
    with pytest.raises(pb.InputError, match="two dimensions"):
        Regressor().fit(DATA.x.to_numpy(), Y)
