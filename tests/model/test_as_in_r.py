"""Formulas span the columns that R's model.matrix gives, or are refused with our spelling."""

import numpy as np
import pandas as pd
import pytest

import pybstan as pb
from pybstan.model.model import prepare
from pybstan.model.spec import checked_spec
from pybstan.results.migrations import migrated_formula
from tests.reference.model_matrices import ANSWERS, table

DATA = table()
REFUSALS = ("R would fit", "no term to multiply", "no coefficient", "is constant", "not depend")


def design(formula, data=DATA):
    return prepare(checked_spec(formula), data).designs["mu"]


def test_generated_formulas_have_the_column_space_of_r():
    compared = 0
    for formula, rank, rss, offset in pd.read_csv(ANSWERS).itertuples(index=False):
        try:
            found = design(formula)
        except pb.InputError as error:
            assert any(reason in str(error) for reason in REFUSALS), formula
            continue
        matrix = found.matrix / np.linalg.norm(found.matrix, axis=0).clip(1e-300)
        weights, _, own_rank, _ = np.linalg.lstsq(matrix, DATA.y, rcond=1e-10)
        own = np.sum((DATA.y - matrix @ weights) ** 2), np.sum(found.offset) or 0
        assert (own_rank, *own) == pytest.approx((rank, rss, offset), rel=1e-8), formula
        compared += 1
    assert compared > 450


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(x > 1 & f)", (DATA.x > 1) & DATA.f),
        ("I(k == 1 | f)", (DATA.k == 1) | DATA.f),
        ("I(x > 0.5 & z > 1)", (DATA.x > 0.5) & (DATA.z > 1)),
        ("I(!f | x > 1 & z > 0)", ~DATA.f | ((DATA.x > 1) & (DATA.z > 0))),
        ("logit(w)", np.log(DATA.w / (1 - DATA.w))),
    ],
)
def test_values(term, expected):
    np.testing.assert_allclose(design(f"y ~ {term}").matrix[:, 1], expected)


@pytest.mark.parametrize(
    ("formula", "labels"),
    [
        ("y ~ z + (x - 1)", "z|x"),
        ("y ~ (x + z - 1)^2", "x|z|x:z"),
        ("y ~ (x + z)^2:w", "Intercept|x:w|z:w|x:z:w"),
        ('y ~ C(a, ref="q")', "Intercept|C(a, ref='q')[p]|C(a, ref='q')[r]"),
        ("y ~ C(f, ref=TRUE)", "Intercept|C(f, ref=True)[False]"),
        ("y ~ splines::bs(x, knots = c(1), degree = 1)", None),
    ],
)
def test_labels(formula, labels):
    found = design(formula).columns
    assert found == tuple(labels.split("|")) if labels else len(found) == 3


def test_where_r_depends_on_the_reference_level_the_missing_term_is_named():
    with pytest.raises(pb.InputError, match=r'R would fit "x:a" without "x".*\+ x'):
        design("y ~ x:z + x:a")
    assert len(design("y ~ x:z + x:a + x").columns) == 5


@pytest.mark.parametrize(
    ("old", "today"),
    [
        ("y ~ I(x > 1 & f)", "y ~ 1 + I(x > (1 & f))"),
        ("y ~ z + (x - 1)", "y ~ 1 + z + x"),
        ("y ~ (1 + x):z + (1 | a/b)", "y ~ 1 + z + x:z + (1 | a) + (1 | a:b)"),
        ("y ~ x**z + I(x:2)", "y ~ 1 + x:z + I(x ** 2)"),
        ("y ~ `a b` + 1 || a", "y ~ 1 + (1 + `a b` || a)"),
        ("y ~ x * a - 1 + offset(log(w)) + (x | b)", None),
        ("y ~ . + I((x > 1) & (a == 'p'))", None),
    ],
)
def test_a_formula_of_an_earlier_format_keeps_its_meaning(old, today):
    assert migrated_formula(old, ("x", "a")) == (today or old)
