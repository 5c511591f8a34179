"""Simulated untidy designs with a known truth, from NumPy and SciPy alone."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

BETAS = ("beta", "beta_rectangular", "zero_inflated_beta", "one_inflated_beta")
BETAS += ("zero_one_inflated_beta", "ordered_beta", "beta_mixture")
TRUNCATED = ("truncated_normal", "truncated_t")
REGRESSIONS = (*BETAS, *TRUNCATED, "ln3", "triangular")
MASSES = {"zero_inflated_beta": 0.0, "one_inflated_beta": 1.0, "zero_one_inflated_beta": 0.6}
"""The upper bound's share of the mass."""
LOWER = {"truncated_normal": 0.0, "truncated_t": -np.inf}
"""The t is left uncut, since its normaliser would take most of the study's time."""
APART = 2.5
"""The distance between the mixture's components, in logits."""


@dataclass(frozen=True)
class Trial:
    """A data set, how to fit it, and the true regression coefficients and other values."""

    family: str
    formulas: list[str]
    data: pd.DataFrame
    truth: dict[str, float]
    options: dict = field(default_factory=dict)

    @property
    def arguments(self) -> dict:
        bounds = {"bounds": (LOWER[self.family], None)} if self.family in TRUNCATED else {}
        return {"family": self.family} | bounds | self.options


def draw(family: str, eta, rng, noise=1.0, theta=0.2, cut=True):
    """y at the first parameter's predictor. `noise` multiplies the usual sd."""
    n, phi = len(eta), 30 / np.square(noise)
    if family in TRUNCATED:
        law = stats.norm if family == "truncated_normal" else stats.t(5)
        lower = LOWER[family] if cut else -np.inf
        return eta + noise * law.isf(rng.random(n) * law.sf((lower - eta) / noise))
    if family == "ln3":
        return 5 + rng.lognormal(eta, 0.4 * noise)
    if family == "triangular":
        return rng.triangular(0, expit(eta), 1)
    if family == "beta_mixture":
        eta, phi = eta + APART * (rng.random(n) < 0.6), 2 * phi
    y = rng.beta(phi * expit(eta.clip(-30, 30)), phi * expit(-eta.clip(-30, 30)))
    if family == "beta_rectangular":
        return np.where(rng.random(n) < 0.1, rng.random(n), y)
    if family == "ordered_beta":
        latent = eta + rng.logistic(size=n)
        return np.where(latent < -3, 0, np.where(latent > 2, 1, y))
    if family in MASSES:
        return np.where(rng.random(n) < theta, rng.random(n) < MASSES[family], y)
    return y


def _coefficients(family: str, values: dict[str, float]) -> dict[str, float]:
    """The true coefficients of the first formula, under their labels."""
    if family != "beta_mixture":
        first = "mode" if family == "triangular" else "mu"
        return {f"{first}_coef[{name}]": value for name, value in values.items()}
    second = values | {"Intercept": values["Intercept"] + APART}
    return {
        f"mu{k}_coef[{name}]": value
        for k, own in ((1, values), (2, second))
        for name, value in own.items()
    }


def _level(family: str) -> float:
    return 3.0 if family in TRUNCATED else -1.2 if family == "beta_mixture" else 0.3


def _along(family: str, x, rng) -> Trial:
    """A predictor with far values, all of which agree with the model.

    Where y could then not be stored, as in a beta whose mean is within 1e-16 of a bound, the slope
    is small. An inflated family has the predictor in its mass.
    """
    if family in MASSES:
        y = draw(family, np.full(len(x), 0.3), rng, theta=expit(2 - x))
        truth = {"theta_coef[Intercept]": 2, "theta_coef[x]": -1, "mu_coef[Intercept]": 0.3}
        return Trial(family, ["y ~ 1", "theta ~ x"], pd.DataFrame({"x": x, "y": y}), truth)
    slopes = {"ordered_beta": -1, "triangular": -0.5, **dict.fromkeys(TRUNCATED, 2)}
    slope = slopes.get(family, (8 if family == "ln3" else -3.5) / x.max())
    level = _level(family) + (1.5 if family in ("ordered_beta", "triangular") else 0)
    data = pd.DataFrame({"x": x, "y": draw(family, level + slope * x, rng)})
    return Trial(family, ["y ~ x"], data, _coefficients(family, {"Intercept": level, "x": slope}))


def skewed(family: str, rng) -> Trial:
    return _along(family, rng.lognormal(0, rng.uniform(1.5, 2.5), 300), rng)


def far_x(family: str, rng) -> Trial:
    """Where a far x needs a small slope, it is no further than leaves the slope visible."""
    far = [20, 50] if family in ("beta", "beta_rectangular", "beta_mixture", "ln3") else [999, 9999]
    return _along(family, np.r_[rng.choice(far), rng.uniform(0, 5, 299)], rng)


def rare_level(family: str, rng) -> Trial:
    """Six rows of 400. A mixture's level, or a triangular law's, needs 20 to say anything."""
    count = 20 if family in ("beta_mixture", "triangular") else 6
    g = np.r_[np.full(count, rng.choice(["a", "c"])), rng.choice(["b", "d"], 400 - count)]
    effects = {"ln3": 5, "triangular": -2, **dict.fromkeys(TRUNCATED, 10 ** rng.uniform(1, 3))}
    effect = effects.get(family, -2.5 if family == "ordered_beta" else -3)
    x, first = rng.normal(size=400), min(g)
    shift = {"a": effect, "b": 0, "c": effect, "d": 0.2}
    eta = _level(family) + 0.3 * x + pd.Series(g).map(shift).to_numpy()
    values = {f"g[{level}]": shift[level] - shift[first] for level in sorted(set(g) - {first})}
    values |= {"Intercept": _level(family) + shift[first], "x": 0.3}
    data = pd.DataFrame({"x": x, "g": g, "y": draw(family, eta, rng)})
    return Trial(family, ["y ~ x + g"], data, _coefficients(family, values))


def codes(family: str, rng) -> Trial:
    """Missing-value codes in up to 5% of y, of x or of both."""
    rows = int(rng.choice([30, 100, 300]))
    x, count = rng.uniform(0, 4, rows), int(rng.integers(1, rows // 20 + 1))
    level, slope, code = (20, 2, 9999) if family == "truncated_t" else (-1, 0.5, 0.999)
    y, where = draw(family, level + slope * x, rng), rng.choice(["x", "y", "xy"])
    if "y" in where:
        y[:count] = code
    if "x" in where:
        x[-count:] = rng.choice([99, 999, -999, 9999])
    truth = _coefficients(family, {"Intercept": level, "x": slope})
    return Trial(family, ["y ~ x"], pd.DataFrame({"x": x, "y": y}), truth)


def censored(family: str, rng) -> Trial:
    """50% to 98% of the rows lie beyond one limit.

    The limit would hide a whole mass or component of some families, and leave its parameters
    unidentified. There, one row in seven comes from a gauge without the limit.
    """
    share, rows = [(0.5, 300), (0.9, 400), (0.98, 1000)][rng.integers(3)]
    x = (2 * rng.normal(size=rows)).round() / 2  # Set points, whose equal rows merge.
    level, slope = _level(family), 1.0 if family in TRUNCATED else 0.4
    y = draw(family, level + slope * x, rng, cut=False)
    inside = (y > 0) & (y < 1) if family in BETAS else np.ones(rows, bool)
    # A mass on the lower bound is censored with the rest, so there the top is cut off instead.
    side = "right" if family == "zero_inflated_beta" else "left"
    limit = np.quantile(y[inside], share if side == "left" else 1 - share)
    hidden = y < limit if side == "left" else y > limit
    if family in ("zero_one_inflated_beta", "ordered_beta", "beta_rectangular", "beta_mixture"):
        hidden[::7] = False
    data = pd.DataFrame(
        {"x": x, "y": np.where(hidden, limit, y), "c": np.where(hidden, side, "none")}
    )
    options = {"censored": "c"} | ({"bounds": (None, None)} if family in TRUNCATED else {})
    truth = _coefficients(family, {"Intercept": level, "x": slope})
    return Trial(family, ["y ~ x"], data, truth, options)


def strong_signal(family: str, rng) -> Trial:
    """The predictor's sd is 100 to 10,000 times the noise."""
    rows, ratio = int(rng.choice([50, 200])), 10 ** rng.uniform(2, 4)
    x = rng.uniform(-1.7, 1.7, rows)
    level, slope, noise = _level(family), 0.5, 1.25 / ratio
    if family in TRUNCATED:
        level, slope, noise = 2 * ratio, ratio, 1.0
    data = pd.DataFrame({"x": x, "y": draw(family, level + slope * x, rng, noise)})
    return Trial(family, ["y ~ x"], data, _coefficients(family, {"Intercept": level, "x": slope}))


def heteroscedastic(family: str, rng) -> Trial:
    """The noise's sd changes 50-fold to 100,000-fold along x."""
    x, steep = rng.uniform(-1, 1, 200), rng.uniform(2, 6)
    level, slope, start = (20, 2, 0) if family in TRUNCATED else (_level(family), 0.5, -steep)
    y = draw(family, level + slope * x, rng, np.exp(start + steep * x))
    truth = _coefficients(family, {"Intercept": level, "x": slope})
    name = "phi" if family in BETAS else "sigma"
    for own in ("phi1", "phi2") if family == "beta_mixture" else (name,):
        truth[f"{own}_coef[x]"] = steep * (-2 if name == "phi" else 1)
    return Trial(family, ["y ~ x", f"{name} ~ x"], pd.DataFrame({"x": x, "y": y}), truth)


def many_sites(family: str, rng) -> Trial:
    """10 to 30 sites of 25 years, each with its own threshold and scale, and a common trend."""
    sites, sigma = int(rng.integers(10, 31)), rng.uniform(0.2, 0.6)
    site, x = np.repeat(np.arange(sites), 25), np.tile(np.linspace(-1, 1, 25), sites)
    scale = rng.normal(5, 0.5, sites)
    threshold = rng.uniform(-0.5, 1, sites) * np.exp(scale)
    y = threshold[site] + rng.lognormal(scale[site] + 0.1 * x, sigma)
    data = pd.DataFrame({"x": x, "site": [f"s{j:02}" for j in site], "y": y})
    truth = {"mu_coef[Intercept]": 5, "mu_coef[x]": 0.1, "sigma": sigma}
    return Trial(family, ["y ~ x + (1 | site)", "threshold ~ 0 + site"], data, truth)


NOISY = tuple(family for family in REGRESSIONS if family != "triangular")
KINDS: dict[str, tuple[Callable[[str, np.random.Generator], Trial], tuple[str, ...]]] = {
    "skewed predictor": (skewed, REGRESSIONS),
    "one far x": (far_x, REGRESSIONS),
    "rare level": (rare_level, REGRESSIONS),
    "missing-value codes": (codes, ("truncated_t", "beta_rectangular")),
    "censored": (censored, REGRESSIONS),
    "strong signal": (strong_signal, NOISY),
    "heteroscedastic": (heteroscedastic, NOISY),
    "many sites": (many_sites, ("ln3",)),
}
