"""Each Stan program's log density is the Python one, and its gradient is that density's."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

from pybstan.engine.draws import predictive_at
from pybstan.engine.layout import lay_out
from pybstan.engine.target import open_target
from pybstan.model.definition import define
from pybstan.model.model import prepare
from pybstan.model.spec import checked_spec
from pybstan.progress import progress_bar
from pybstan.stan.cache import programs
from tests.cases import CASES


def check(formula, data, spread=3.0, start=None, **options):
    """Compare at random points `spread` posterior sds wide, or around the given link values."""
    layout = lay_out(define(prepare(checked_spec(formula, **options), data)))
    if start:
        moved = [
            dataclasses.replace(c, start=start.get(c.label, c.start)) for c in layout.coordinates
        ]
        layout = dataclasses.replace(layout, coordinates=tuple(moved))
    model, rows, rng = layout.model, layout.model.observations, np.random.default_rng(0)
    points = spread * rng.standard_normal((4, layout.size))
    directions = rng.standard_normal(points.shape)
    step = 1e-3 if model.family.smooth else 1e-7
    with progress_bar(False) as bar, open_target(layout, bar) as target:
        draws, log_density = target.evaluate(points)
        with target.using(scored=1):
            log_likelihood = target.program.generate(points).log_likelihood
        with_gradient, gradient = target.program.gradients(points)
        near = [target.evaluate(points + k * step * directions)[1] for k in (-2, -1, 1, 2)]
    assert np.isfinite(log_density).all()
    for draw, found in zip(draws, log_likelihood, strict=True):
        point = predictive_at(layout, draw)
        expected = rows.log_likelihood(point.distribution(point.rows()))[0] @ rows.weight
        assert found == pytest.approx(expected, rel=1e-8, abs=1e-6)
    np.testing.assert_allclose(with_gradient, log_density, rtol=1e-10)
    differences = np.array([1, -8, 8, -1]) @ near / (12 * step)
    np.testing.assert_allclose(
        (gradient * directions).sum(axis=1), differences, rtol=1e-4, atol=1e-4
    )


def submodels(case):
    """A formula for every parameter that takes one."""
    family = checked_spec("y ~ 1", **case.arguments)
    model = prepare(family, case.simulate(50, 0))
    return [f"{p.name} ~ x" for p in model.family.parameters[1:] if p.formula == "any"]


def test_every_program_has_a_case():
    models = (
        prepare(checked_spec("y ~ 1", **c.arguments), c.simulate(50, 0)) for c in CASES.values()
    )
    assert {model.family.program for model in models} == set(programs())


def test_plain(case):
    check(case.formula, case.simulate(60, 1), **case.arguments)


def test_without_predictors(case):
    check("y ~ 1", case.simulate(60, 1), **case.arguments)


def test_with_submodels_offset_groups_and_weights(case):
    data = case.simulate(60, 2, group_sd=0.5).assign(w=np.arange(60) % 3 + 0.5, h=np.arange(60) % 5)
    formula = case.formula.replace("x", "x + offset(0.1 * w) + (x | g) + (1 | h)")
    check([formula, *submodels(case)], data, spread=1, weights="w", **case.arguments)


@pytest.mark.parametrize("step", [1e-3, 0.5, 3])
def test_rounded(case, step):
    data = case.simulate(60, 3)
    lower = case.options.get("bounds", (0,))[0]
    data["y"] = np.minimum(lower + ((data.y - lower) / step).round() * step, data.y.max())
    check([case.formula, *submodels(case)], data, spread=1, resolution=step, **case.arguments)


@pytest.mark.parametrize("sides", [("left",), ("right",), ("left", "right")])
def test_censored(case, sides):
    data = case.simulate(60, 4)
    inside = ~data.y.isin(case.options.get("bounds", ()))
    data["c"] = np.where(inside, np.resize([*sides, "none"], 60), "none")
    check(case.formula, data, censored="c", **case.arguments)


@pytest.mark.parametrize("link", ["probit", "cloglog", "loglog", "cauchit", "log", "identity"])
def test_share_links(link):
    case = CASES["zero_one_inflated_beta"]
    links = {"mu": link, "theta": link, "p": link, "phi": "identity"}
    check(["y ~ x", *submodels(case)], case.simulate(300, 5), 0.3, links=links, **case.arguments)


def test_log_location():
    case = CASES["truncated_normal"]
    links = {"mu": "log", "sigma": "identity"}
    check(["y ~ x", "sigma ~ x"], case.simulate(100, 5), 0.5, links=links, **case.arguments)


def test_per_row_bounds():
    data = (
        CASES["beta"].simulate(60, 6).assign(lo=np.linspace(0, 9, 60), hi=np.linspace(90, 51, 60))
    )
    for family in ("beta", "truncated_normal", "truncated_t", "triangular"):
        check("y ~ x", data, family=family, bounds=("lo", "hi"))


def test_repeated_rows_are_merged_without_loss(case):
    data = case.simulate(300, 7).assign(x=np.arange(300) % 3, w=np.arange(300) % 4)
    data["y"] = np.where(np.arange(300) < 150, data.y, np.roll(data.y, 150))
    check(case.formula, data, weights="w", **case.arguments)


def test_sharded_rows():
    case = CASES["zero_one_inflated_beta"]
    check("y ~ x + (1 | g)", case.simulate(7000, 8), **case.arguments)


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ 0 + g + x", "y ~ x * g"])
def test_wide_factors(formula):
    case = CASES["beta"]
    check(formula, case.simulate(600, 9, groups=60), spread=1, **case.arguments)


@pytest.mark.parametrize("sites", [3, 30])
def test_thresholds_by_level(sites):
    data = CASES["ln3"].simulate(300, 10, groups=sites)
    check(["y ~ x", "threshold ~ 0 + g"], data, spread=1, family="ln3")


@pytest.mark.parametrize("family", ["truncated_normal", "truncated_t"])
@pytest.mark.parametrize("bounds", [(0, 5), (0, None), (None, 5), (None, None)])
@pytest.mark.parametrize(("mu", "sigma"), [(-3, 0.05), (8, 0.05), (2, 1e4), (-300, 20), (2, 0.01)])
def test_truncation_far_in_the_tails(family, bounds, mu, sigma):
    data = pd.DataFrame({"y": np.linspace(0.01, 4.9, 12), "c": ["none", "left", "right"] * 4})
    start = {"mu_coef[Intercept]": mu, "sigma": np.log(sigma), "nu": np.log(40)}
    check("y ~ 1", data, 0.1, start, family=family, bounds=bounds, censored="c")


@pytest.mark.parametrize(
    ("eta", "phi"), [(0, 0.3), (-8, 50), (6, 1e4), (0, 1e6), (-12, 1e9), (0, 4)]
)
def test_beta_far_in_the_tails(eta, phi):
    y = [1e-300, 1e-9, 0.2, 0.5, 0.9, 1 - 2**-53]
    data = pd.DataFrame({"y": y * 3, "c": np.repeat(["none", "left", "right"], 6)})
    spread = 0 if phi == 4 else 0.1  # Whole shapes end the continued fraction early.
    check("y ~ 1", data, spread, {"mu_coef[Intercept]": eta, "phi": np.log(phi)}, censored="c")


@pytest.mark.parametrize("bounds", [(0, 10), (0, None)])
@pytest.mark.parametrize(("sigma", "nu"), [(2, 5), (0.7, 1.2), (5, 200), (0.01, 4)])
def test_the_series_for_a_truncated_ts_normaliser(bounds, sigma, nu):
    start = {"sigma": np.log(sigma), "nu": np.log(nu)}
    check(
        "y ~ x",
        CASES["truncated_t"].simulate(400, 11),
        1,
        start,
        family="truncated_t",
        bounds=bounds,
    )
