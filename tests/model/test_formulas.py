"""Formulas give the columns that R's would, and new rows reuse what the fit learned."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import BSpline

import pybstan as pb
from pybstan.engine.layout import lay_out
from pybstan.formula.design import build_design
from pybstan.formula.expressions import Scope
from pybstan.model.definition import define
from pybstan.model.model import prepare
from pybstan.model.spec import checked_spec

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "y": RNG.uniform(0.1, 0.9, 72),
        "x": RNG.uniform(1, 5, 72),
        "z": RNG.normal(size=72),
        "g": np.tile(list("abc"), 24),
        "h": np.tile(np.repeat(["u", "v"], 3), 12),
        "k": np.repeat([7, 8], 36),
    }
)


def model_of(formula, data=DATA, **options):
    return prepare(checked_spec(formula, **options), data)


def design(formula, data=DATA):
    return model_of(formula, data).designs["mu"]


@pytest.mark.parametrize(
    ("formula", "labels"),
    [
        ("y ~ 1", "Intercept"),
        ("y ~ x * z", "Intercept|x|z|x:z"),
        ("y ~ x:z + x", "Intercept|x|x:z"),
        ("y ~ g", "Intercept|g[b]|g[c]"),
        ("y ~ 0 + g", "g[a]|g[b]|g[c]"),
        ("y ~ g + h - 1", "g[a]|g[b]|g[c]|h[v]"),
        ("y ~ -1 + x", "x"),
        ("y ~ 0 + x * g", "x|g[a]|g[b]|g[c]|x:g[b]|x:g[c]"),
        ("y ~ x:g", "Intercept|x:g[a]|x:g[b]|x:g[c]"),
        ("y ~ g * h", "Intercept|g[b]|g[c]|h[v]|g[b]:h[v]|g[c]:h[v]"),
        ("y ~ g / h", "Intercept|g[b]|g[c]|g[a]:h[v]|g[b]:h[v]|g[c]:h[v]"),
        ("y ~ (x + z + k)^2 - x:k", "Intercept|x|z|k|x:z|z:k"),
        ("y ~ log(x) + np.sqrt(x) + I(z**2)", "Intercept|log(x)|sqrt(x)|I(z ** 2)"),
        ("y ~ C(k) + I(x > 3)", "Intercept|C(k)[8]|I(x > 3)[True]"),
        ("y ~ poly(x, 2)", "Intercept|poly(x, 2)[1]|poly(x, 2)[2]"),
        ("y ~ . - g - h", "Intercept|x|z|k"),
    ],
)
def test_labels(formula, labels):
    assert design(formula).columns == tuple(labels.split("|"))


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(-x**2)", -(DATA.x**2)),
        ("I(x^2 / 1e3)", DATA.x**2 / 1000),
        ("I(2**x**2)", 2 ** (DATA.x**2)),
        ("sin(2 * pi * x)", np.sin(2 * np.pi * DATA.x)),
        ("scale(x)", (DATA.x - DATA.x.mean()) / DATA.x.std()),
        ('I(x * (g == "b"))', DATA.x * (DATA.g == "b")),
        ("x:z", DATA.x * DATA.z),
    ],
)
def test_values(term, expected):
    np.testing.assert_allclose(design(f"y ~ {term}").matrix[:, 1], expected)


def test_a_misspelt_subtraction_does_not_leave_its_column_in():
    with pytest.raises(pb.InputError, match='Unknown column "zz"'):
        model_of("y ~ . - zz")


TERMS = st.sets(st.sampled_from(["x", "g", "h", "C(k)"]), min_size=1).map(sorted)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(TERMS, min_size=1, max_size=4), st.booleans())
def test_any_mix_of_terms_spans_its_cells_with_no_redundant_column(terms, intercept):
    matrix = design(f"y ~ {int(intercept)} + " + " + ".join(":".join(t) for t in terms)).matrix
    full = [np.ones((72, int(intercept)))]
    for term in terms:
        factors = [name.strip("C()") for name in term if name != "x"]
        cells = pd.get_dummies(DATA.groupby(factors).ngroup() if factors else np.zeros(72))
        full.append(cells.to_numpy(float) * (DATA[["x"]].to_numpy() if "x" in term else 1))
    rank = np.linalg.matrix_rank
    assert (
        matrix.shape[1] == rank(matrix) == rank(np.hstack(full)) == rank(np.hstack([matrix, *full]))
    )


@settings(derandomize=True, deadline=None, max_examples=400)
@given(
    st.lists(
        st.sampled_from(
            [*"xzg012+-*/:^|(),.=[]<`' ", "log(", "poly(", "bs(", "I(", "C(", "offset(", "df="]
        ),
        max_size=9,
    )
)
def test_any_text_is_a_model_or_an_input_error(pieces):
    with contextlib.suppress(pb.InputError):
        assert np.isfinite(lay_out(define(model_of("y ~ " + "".join(pieces)))).start).all()


def test_poly_is_orthonormal_like_that_of_r():
    powers = np.vander(DATA.x - DATA.x.mean(), 4, increasing=True)
    q, r = np.linalg.qr(powers)
    np.testing.assert_allclose(
        design("y ~ poly(x, 3)").matrix[:, 1:], (q * np.sign(np.diag(r)))[:, 1:], atol=1e-12
    )


def test_bs_has_knots_at_quantiles():
    knots = np.r_[[DATA.x.min()] * 3, DATA.x.quantile([0, 1 / 3, 2 / 3, 1]), [DATA.x.max()] * 3]
    expected = BSpline.design_matrix(DATA.x, knots, 3).toarray()[:, 1:]
    np.testing.assert_allclose(design("y ~ bs(x, df=5)").matrix[:, 1:], expected, atol=1e-12)


def on_new_rows(model, table):
    return build_design(model.formulas["mu"], Scope(table, model.spec.learned)).matrix


def test_one_new_row_reuses_the_fitted_bases():
    model = model_of("y ~ poly(x, 3) + bs(z, df=5) + scale(k) * g")
    np.testing.assert_allclose(
        on_new_rows(model, model.table[40:41]), model.designs["mu"].matrix[40:41]
    )


def test_a_spline_goes_on_straight_beyond_the_fitted_range():
    edge = DATA.x.max()
    rows = on_new_rows(
        model_of("y ~ bs(x, df=5)"), pd.DataFrame({"x": [edge - 1e-6, edge, edge + 2]})
    )
    np.testing.assert_allclose(rows[2], rows[1] + 2e6 * (rows[1] - rows[0]), atol=1e-4)


def test_bases_count_a_weighted_row_as_its_repeats():
    weighted = DATA.assign(w=np.arange(72) % 3 + 1)
    formula = "y ~ poly(x, 2) + bs(z, df=6) + scale(k)"
    once = model_of(formula, weighted, weights="w").designs["mu"].matrix
    repeated = design(formula, weighted.loc[weighted.index.repeat(weighted.w)]).matrix
    np.testing.assert_allclose(once.repeat(weighted.w, axis=0), repeated, atol=1e-12)


def test_column_types():
    data = DATA.assign(
        flag=DATA.z > 0,
        count=pd.array(np.arange(72) % 5, "Int64"),
        ordered=pd.Categorical(DATA.g, ["c", "unused", "a", "b"]),
        day=pd.date_range("1970-01-11", periods=72, tz="UTC"),
    )
    found = design("y ~ flag + count + ordered + day", data)
    assert found.columns[1:] == ("flag[True]", "count", "ordered[a]", "ordered[b]", "day")
    np.testing.assert_array_equal(found.matrix[:, -1], 10 + np.arange(72))


def test_awkward_names():
    names = ["lambda", "Intercept", "flow (m³/s)", "größe", "_x", "a.b", "ℌ", "温度", "दबाव"]
    data = DATA.assign(**dict(zip(names, RNG.normal(size=(9, 72)), strict=True)))
    found = design("y ~ " + " + ".join(f"`{n}`" if " " in n else n for n in names), data)
    assert found.columns == ("Intercept", "lambda", "`Intercept`", *names[2:])
    np.testing.assert_array_equal(found.matrix[:, 1:], data[names])


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ (1 | g/h)", [("g", 3, 1, True), ("g:h", 6, 1, True)]),
        ("y ~ (x | g) + (1 | k)", [("g", 3, 2, True), ("k", 2, 1, True)]),
        ("y ~ (x || g)", [("g", 3, 2, False)]),
        ("y ~ (1 | g) + (0 + x | g)", [("g", 3, 2, False)]),
    ],
)
def test_group_terms(formula, expected):
    groups = design(formula).groups
    assert [
        (g.term.name, len(g.level_names), len(g.columns), g.term.correlated) for g in groups
    ] == expected
