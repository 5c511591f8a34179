"""ar()'s likelihood, in the engine and in NumPy, against the multivariate normal."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import pybstan as pb
from pybstan.distributions.conditioned import Conditioned
from pybstan.engine.draws import posterior_dataset
from pybstan.engine.layout import lay_out
from pybstan.engine.target import open_target
from pybstan.model.definition import define
from pybstan.model.model import prepare
from pybstan.model.spec import checked_spec
from pybstan.progress import progress_bar
from pybstan.results.fitted import with_draws
from pybstan.results.pointwise import log_likelihood
from pybstan.results.record import Run
from pybstan.results.stored_table import store_table
from tests import series
from tests.cases import CASES


def layout_of(formula, data, **options):
    return lay_out(define(prepare(checked_spec(formula, **options), data)))


def at_points(layout, values):
    record = store_table(layout.model, [], Run("nuts", 1, 1, 1))[0]
    return with_draws(layout.model, record, posterior_dataset(layout, values[None]))


def gappy(case, rows, lags):
    data = series.of_case(case, rows, [0.6], lags, series=2)
    inside = ~data.y.isin(case.options.get("bounds", ()))
    return data[inside].sample(frac=0.9, random_state=lags)


@pytest.mark.parametrize("lags", [1, 2, 3])
def test_the_likelihood_of_shuffled_series_with_gaps_is_the_gaussian_copulas(case, lags):
    data = gappy(case, 400, lags)
    layout = layout_of(f"{case.formula} + ar(t, gr=g, p={lags})", data, **case.arguments)
    points = np.random.default_rng(0).normal(size=(3, layout.size))
    with progress_bar(False) as bar, open_target(layout, bar) as target:
        with target.using(scored=1):
            found = target.program.generate(points)
        steps = 1e-5 * np.eye(layout.size)
        values, gradients = target.program.gradients(
            points[0] + np.r_[0 * steps[:1], steps, -steps]
        )
    fit = at_points(layout, found.draw)
    marginal = fit.distribution(fit.rows())
    expected, z = marginal.logpdf(data.y).sum(axis=1), stats.norm.ppf(marginal.cdf(data.y))
    for draw, ar in enumerate(fit.draws["ar"]):
        for own in (data.g == "g0", data.g == "g1"):
            joint = stats.multivariate_normal(cov=series.correlations(ar, data.t[own].to_numpy()))
            expected[draw] += joint.logpdf(z[draw, own]) - stats.norm.logpdf(z[draw, own]).sum()
    assert_allclose(found.log_likelihood, expected, atol=1e-6)
    assert_allclose(log_likelihood(fit, np.arange(len(data))).sum(axis=1), expected, atol=1e-6)
    up, down = np.split(values[1:], 2)
    assert_allclose(gradients[0], (up - down) / 2e-5, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_a_rows_one_step_likelihood_does_not_depend_on_which_rows_are_read(seed):
    rng = np.random.default_rng(seed)
    data = CASES["beta"].simulate(150, seed, groups=seed + 1)
    data = data.assign(t=np.cumsum(rng.geometric(0.6, 150)) + 10**6 * (data.index > 100))
    layout = layout_of(f"y ~ x + ar(t, gr=g, p={seed % 3 + 1})", data, bounds=(10, 50))
    values = np.tile(layout.start, (2, 1))
    values[:, layout.lags] = rng.normal(1, 2, (2, len(layout.lags)))
    fit, some = at_points(layout, values), rng.integers(150, size=20)
    whole = log_likelihood(fit, np.arange(150))
    assert_allclose(log_likelihood(fit, some), whole[:, some], rtol=1e-7)


LATENT = {
    "censored": ("truncated_t", {"censored": "c"}),
    "rounded": ("ln3", {"resolution": "step"}),
    "coarse": ("beta_rectangular", {"resolution": "step", "censored": "c"}),
    "masses": ("zero_one_inflated_beta", {}),
    "ordered": ("ordered_beta", {"censored": "c"}),
    "a density's bound": ("truncated_normal", {}),
}


@pytest.mark.parametrize("name", LATENT)
def test_latent_scores_integrate_to_the_probability_of_their_intervals(name):
    family, options = LATENT[name]
    case = CASES[family]
    data = gappy(case, 20, 2).sort_values(["g", "t"]).assign(g="one", c="none", step=0.0)[:12]
    data = data.assign(t=[0, 1, 2, 3, 4, 6, 7, 8, 9, 12, 13, 14]).reset_index(drop=True)
    data.loc[[3, 4, 8], ["c", "step"]] = [["left", 2.0], ["right", 3.0], ["left", 1.0]]
    if name in ("masses", "a density's bound"):
        data.loc[[3, 4, 8], "y"] = np.array(case.options["bounds"])[[0, 0, 1]]
    layout = layout_of("y ~ x + ar(t, p=2)", data, **case.arguments, **options)
    point = np.zeros(layout.size)
    point[layout.lags] = (np.array([1.0, -0.6]) - layout.start[layout.lags]) / 0.83
    latent = special.ndtri(stats.qmc.Sobol(3, rng=0).random(4096))
    with (
        progress_bar(False) as bar,
        open_target(layout, bar) as target,
        target.using(scored=1, n_latent=3),
    ):
        found = target.program.generate(np.c_[np.tile(point, (len(latent), 1)), latent])
        there = np.r_[point, 0.3, -1, 0.5] + 1e-5 * np.outer([0, 1, -1], np.ones(len(point) + 3))
        values, gradients = target.program.gradients(there)
    assert gradients[0].sum() == pytest.approx((values[1] - values[2]) / 2e-5, abs=1e-4)
    # Stan's value holds the latents' standard normal density, up to its constant.
    each = found.log_likelihood + 0.5 * (latent**2).sum(axis=1)
    fit = at_points(layout, found.draw[:1])
    seen, dist = layout.model.observations, fit.distribution(fit.rows())
    low, high = seen.low.copy(), seen.high.copy()
    if name == "a density's bound":
        inside = data.y.drop([3, 4, 8])
        low[[3, 4, 8]], high[[3, 4, 8]] = [0, 0, inside.max()], [inside.min(), inside.min(), 10]
    ends = stats.norm.ppf([dist.prob_below(low)[0], dist.cdf(high)[0]])
    vague, joint = ends[0] < ends[1], series.correlations(fit.draws["ar"][0], data.t.to_numpy())
    z, known = ends[0, ~vague], joint[np.ix_(~vague, ~vague)]
    gain = np.linalg.solve(known, joint[np.ix_(~vague, vague)]).T
    rest = stats.multivariate_normal(
        gain @ z, joint[np.ix_(vague, vague)] - gain @ joint[np.ix_(~vague, vague)], seed=0
    )
    expected = seen.log_likelihood(dist).sum() - stats.norm.logpdf(z).sum()
    expected += stats.multivariate_normal(cov=known).logpdf(z)
    expected += np.log(rest.cdf(ends[1, vague], lower_limit=ends[0, vague]))
    expected -= np.log(np.diff(stats.norm.cdf(ends[:, vague]), axis=0)).sum()
    assert special.logsumexp(each, b=1 / len(each)) == pytest.approx(expected, abs=0.01)
    # A particle filter's likelihood is unbiased, so many copies of the draw average to it.
    copies = replace(fit, draws={key: x.repeat(4000, axis=0) for key, x in fit.draws.items()})
    totals = log_likelihood(copies, np.arange(12)).sum(axis=1)
    error = np.exp(totals - expected).std() / np.sqrt(len(totals))
    assert abs(special.logsumexp(totals, b=1 / len(totals)) - expected) < 0.01 + 4 * error


@pytest.mark.parametrize(
    "marginal",
    [
        pb.distributions.Beta(0.3, 8),
        pb.distributions.ZeroOneInflatedBeta(0.4, 10, 0.4, 0.3),
        pb.distributions.BetaRectangular(0.2, 200, 0.3),
    ],
)
def test_a_conditioned_distribution_agrees_with_itself(marginal):
    dist = Conditioned(marginal, np.array([[-0.7]]), np.array([[0.6]]))
    mean = integrate.quad(lambda y: dist.sf(y).item(), 0, 1)[0]
    inside = integrate.quad(lambda y: dist.pdf(y).item(), 0, 1)[0]
    assert dist.mean().item() == pytest.approx(mean, abs=1e-6)
    assert inside + dist.mass(0.0) + dist.mass(1.0) == pytest.approx(1, abs=1e-6)
    assert dist.cdf(dist.ppf(0.9)).item() == pytest.approx(0.9)
    assert dist.cdf(0.2).item() == pytest.approx(
        stats.norm.cdf(stats.norm.ppf(marginal.cdf(0.2)), -0.7, 0.6)
    )


def dates(frequency, **options):
    return pd.date_range("2019-01-31", periods=40, freq=frequency, **options)


JITTER = pd.to_timedelta(np.random.default_rng(0).uniform(-2, 2, 40), "s")


@pytest.mark.parametrize(
    ("times", "step"),
    [
        (1900 + 5.0 * np.arange(40), "5"),
        (dates("MS"), "1 month"),
        (dates("ME"), "1 month"),
        (dates("QS", tz="Europe/Prague"), "3 months"),
        (dates("YS"), "1 year"),
        (dates("28D"), "28 days"),
        (dates("W", tz="America/Chicago"), "7 days"),
        (pd.date_range("2019-03-10", periods=40, tz="Europe/Prague"), "1 day"),
        (dates("10min") + JITTER, "10 minutes"),
        (pd.period_range("2019Q1", periods=40, freq="Q"), "3 months"),
    ],
)
def test_the_step_is_that_of_the_calendar_or_the_clock(times, step):
    data = CASES["beta"].simulate(40, 1).assign(t=times).drop([5, 6, 20])
    model = prepare(checked_spec("y ~ ar(t)", bounds=(10, 50)), data[::-1])
    assert str(model.step) == step
    assert model.timeline.gaps[1:].tolist() == np.diff(data.index).tolist()
    ahead = model.step.after(model.table["t"].max(), 30)
    steps, whole = model.step.between(model.table["t"].to_numpy().max(keepdims=True), ahead)
    assert whole.all() and steps.tolist() == list(range(1, 31))


@pytest.mark.parametrize(
    ("formula", "change", "options", "words"),
    [
        ("y ~ ar(t)", {"t": np.arange(40) // 2}, {}, r'"t" repeats a time in 40 of 40 rows.*gr='),
        (
            "y ~ ar(t, gr=g)",
            {"t": np.r_[:39, 31]},
            {},
            r'within "g" in 2 of 40 rows \(index 31, 39',
        ),
        ("y ~ ar(t)", {"t": np.arange(40) / 4}, {}, "no whole number of steps"),
        ("y ~ ar(g)", {}, {}, "holds labels"),
        ("y ~ ar(t)", {"t": dates("10min") + 40 * JITTER}, {}, "not evenly spaced"),
        ("y ~ ar(t, gr=id)", {"id": np.arange(40)}, {}, "has two rows"),
        ("y ~ ar(t)", {"w": 1}, {"weights": "w"}, "one row at a time"),
        ("y ~ ar(t, p=4)", {}, {}, "from 1 to 3"),
        ("y ~ ar(p=1)", {}, {}, "add a column that numbers them"),
        ("y ~ ar(t, cov=TRUE)", {}, {}, r"Write ar\(time\)"),
        ("y ~ ar(t, gr=g:x)", {}, {}, "join them"),
        ("y ~ ar(t) + ar(x)", {}, {}, r"two ar\(\) terms"),
        ("y ~ x:ar(t)", {}, {}, "on its own"),
        (["y ~ x", "phi ~ ar(t)"], {}, {}, "first formula"),
        ("y ~ ar(t, p=2)", {}, {"priors": {"ar": "uniform(0, 1)"}}, "Only the last lag"),
        ("y ~ ar(t)", {}, {"priors": {"ar": "constant(1)"}}, "strictly between -1 and 1"),
        (
            "y ~ ar(t)",
            {},
            {"resolution": 1, "method": "laplace"},
            'latent score.*These can: "nuts"',
        ),
        ("y ~ ar(t)", {}, {"family": "beta_rectangular", "method": "em"}, "independent"),
        ("y ~ ar(t)", {}, {"family": "ln3", "bounds": None, "method": "gibbs"}, "independent"),
    ],
)
def test_what_is_no_series_is_refused(formula, change, options, words):
    data = CASES["beta"].simulate(40, 1).assign(t=np.arange(40)).assign(**change)
    with pytest.raises(pb.InputError, match=words):
        pb.fit(formula, data, **{"bounds": (10, 50)} | options)
