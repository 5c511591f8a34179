"""The basis of s(x), and what its formula may be."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pybstan.errors import InputError
from pybstan.fitting import checked_arguments
from pybstan.formula.design import build_design
from pybstan.formula.expressions import Scope
from pybstan.model.model import prepare

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.gamma(2, 1, 120), "y": RNG.beta(4, 4, 120), "g": [*"abc"] * 40})
DATA = DATA.assign(k=DATA.index % 4, on=DATA.index % 2, many=[f"m{i // 2}" for i in range(120)])


def model_of(formula, data=DATA, **options):
    return prepare(checked_arguments(formula, **options)[0], data)


def basis(model, x):
    scope = Scope(pd.DataFrame({"x": x}), model.spec.learned)
    return build_design(model.formulas["mu"], scope).smooths[0].matrix


@pytest.mark.parametrize(("term", "width"), [("s(x)", 13), ("s(x, k=8, period=2 * pi)", 7)])
def test_the_weights_squares_are_the_integrated_squared_curvature(term, width):
    model = model_of(f"y ~ {term}")
    ends = (0, 2 * np.pi) if "period" in term else (DATA["x"].min(), DATA["x"].max())
    x, step = np.linspace(*ends, 40_001, retstep=True)
    curvature = np.diff(basis(model, x), 2, axis=0) / step**2
    penalty = curvature.T @ curvature * step
    assert_allclose(penalty / penalty[0, 0], np.eye(width), atol=2e-3)


def test_a_curve_repeats_or_goes_on_straight():
    cyclic, x = model_of("y ~ s(x, period=4)"), np.linspace(-1, 3, 17)
    assert cyclic.designs["mu"].columns == ("Intercept",)
    assert_allclose(basis(cyclic, x), basis(cyclic, x + 400), atol=1e-9)
    beyond = basis(model_of("y ~ s(x)"), DATA["x"].max() + np.array([-1e-4, 0, 10, 20]))
    slopes = np.diff(beyond, axis=0) / [[1e-4], [10], [10]]
    assert_allclose(slopes, slopes[[1, 1, 1]], atol=1e-6)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.integers(8, 300), st.floats(0.1, 2.5), st.floats(-4, 8))
def test_the_basis_is_orthogonal_to_a_line_in_any_units(seed, rows, skew, log_unit):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(0, skew, rows) + 30 * (rng.random(rows) < 0.2)
    data = pd.DataFrame({"x": x, "y": rng.beta(4, 4, rows), "w": rng.integers(1, 5, rows)})
    z, other = (
        model_of("y ~ s(x)", own, weights="w").designs["mu"].smooths[0].matrix
        for own in (data, data.assign(x=(x + 1e3) * 10**log_unit))
    )
    share = data["w"].to_numpy() / data["w"].sum()
    gram = z.T @ (share[:, None] * z)
    assert_allclose(gram, np.diag(np.diag(gram)), atol=1e-8)
    assert np.trace(gram) == pytest.approx(1)
    assert_allclose([share @ z, share * x / x.std() @ z], 0, atol=1e-7)
    assert_allclose(z @ z.T, other @ other.T, atol=1e-4 * (z**2).sum(axis=1).max())


def test_each_level_has_its_own_line_and_curve():
    design = model_of("y ~ s(x, by=g, k=5)").designs["mu"]
    assert design.columns == ("Intercept", "g[b]", "g[c]", "x:g[a]", "x:g[b]", "x:g[c]")
    assert [curve.label for curve in design.smooths] == ["s(x):g[a]", "s(x):g[b]", "s(x):g[c]"]
    assert list(design.smooths[1].matrix.any(axis=1)) == list(DATA["g"] == "b")


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("s(x, k)", "spline of one column"),
        ('s(x, bs="cc")', "period=12"),
        ("s()", "spline of one column"),
        ("s(x, k=2)", "from 3 to 100"),
        ("s(x, k=k)", "must be a number"),
        ('s(x, period="year")', "must be a number"),
        ("s(x, period=-1)", "above 0"),
        ("s(k, k=5)", "needs 5 distinct values, and has 4. Lower k"),
        ("s(on)", "Use the column as it is"),
        ("s(g)", r"write s\(x, by=g\)"),
        ("s(x, by=k)", r"by=C\(g\)"),
        ("s(x, by=many)", "limit is 50"),
        ("s(x):g", "on its own"),
        ("x + (s(x) | g)", "on its own"),
        ("log(s(x))", "on its own"),
        ("s(x) - s(x)", "on its own"),
        ("s(x) + s(x, period=2)", "two smooths of one column"),
        ("s(eval(x))", "Unknown function"),
    ],
)
def test_what_is_no_smooth_is_refused(term, words):
    with pytest.raises(InputError, match=words):
        model_of(f"y ~ {term}")
