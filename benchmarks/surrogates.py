"""Fits on each kind of surrogate against long runs on the rows, in Monte Carlo errors."""

import argparse
from functools import partial

import numpy as np
from scipy import stats

import pybstan as pb
from benchmarks.forecasts import simulated
from benchmarks.timing import simulate
from benchmarks.workers import in_parallel
from tests import mixed_models as mixed
from tests.checks import gaps_in_errors


def _of_family(family: str, rows: int, groups: int, rng: np.random.Generator) -> mixed.Simulated:
    return mixed.Simulated(*simulate(family, rows, groups, int(rng.integers(2**31))))


MODELS = {
    "6 groups": partial(mixed.grouped, rows=300, groups=6),
    "200 small groups, U-shaped y": partial(mixed.grouped, rows=600, groups=200, sd=1, phi=3),
    "200 small groups near a bound": partial(mixed.grouped, rows=600, groups=200, sd=1, level=-3),
    "100 groups that hardly differ": partial(mixed.grouped, rows=400, groups=100, sd=0.02),
    "correlated slopes": partial(mixed.slopes, rows=600, groups=60),
    "groups on mu and phi": partial(mixed.grouped_precision, rows=900, groups=60),
    "crossed groups and a smooth": partial(
        mixed.crossed, rows=600, groups=50, others=8, curve=True
    ),
    "30 predictors": partial(mixed.wide, rows=600, predictors=30),
    "an untouched bound": partial(mixed.one_bound, rows=400),
    "censored and rounded, in groups": lambda rng: mixed.as_measured(mixed.grouped(rng, 200, 30)),
    "ln3": partial(_of_family, "ln3", 200, 0),
    "ln3 in groups": partial(_of_family, "ln3", 600, 30),
    "truncated normal in groups": partial(_of_family, "truncated_normal", 600, 30),
    "truncated t": partial(_of_family, "truncated_t", 200, 0),
    "beta-rectangular": partial(_of_family, "beta_rectangular", 200, 0),
    "ar()": lambda rng: mixed.Simulated(
        "y ~ x + ar(t)", simulated("beta", 200, rng.integers(2**31))
    ),
}


def compared(name: str, seed: int, draws: int) -> tuple[str, np.ndarray]:
    model = MODELS[name](np.random.default_rng(seed))
    fit = partial(pb.fit, model.formula, model.data, draws=draws, progress=False, **model.options)
    quick, plain = fit(seed=seed), fit(seed=seed + 1, surrogate=False)
    gaps = gaps_in_errors(quick, plain).stack()
    error, worst = quick.attrs.get("series_error"), gaps.abs().idxmax()
    how = "no surrogate held" if error is None else f"the weights' sd is {error:.3f}"
    sizes = f"rms {np.sqrt((gaps**2).mean()):.2f}, at most {abs(gaps[worst]):.1f} {worst}"
    return f"{name}: {how}; {len(gaps)} gaps, {sizes}", gaps.to_numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--draws", type=int, default=4000, help="per chain, in both fits")
    parser.add_argument("--only", default="", help="the models with these words")
    given, every = parser.parse_args(), []
    jobs = [(name, given.seed, given.draws) for name in MODELS if given.only in name]
    for line, gaps in in_parallel(compared, jobs):
        print(line, flush=True)
        every += np.abs(gaps).tolist()
    limit = stats.norm.isf(0.025 / len(every))
    print(f"{len(every)} gaps: the largest is {max(every):.1f}, against {limit:.1f}")
    raise SystemExit(bool(max(every) > limit))


if __name__ == "__main__":
    main()
