"""Time and peak memory as a beta regression on 10 predictors grows, and the cost of updating."""

import argparse
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import psutil

import pybstan as pb
from benchmarks.forecasts import simulated
from benchmarks.timing import simulate, time_pybstan
from pybstan.engine.layout import lay_out
from pybstan.engine.target import open_target
from pybstan.model.definition import define
from pybstan.model.model import prepare
from pybstan.model.spec import checked_spec
from pybstan.progress import progress_bar
from tests.mixed_models import Simulated, as_measured, grouped, wide

TEN = {f"x{i}": 0.3 * (-1) ** i for i in range(10)}


def measured(work) -> str:
    """The wall time of some work, and the peak memory of Python and Stan together."""
    me, peak, done = psutil.Process(), 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.03):
            try:
                peak = max(peak, sum(p.memory_info().rss for p in [me, *me.children()]))
            except psutil.Error:
                continue

    threading.Thread(target=watch, daemon=True).start()
    began = time.perf_counter()
    note = work()
    done.set()
    return f"{time.perf_counter() - began:.1f} s, {peak / 1e9:.2f} GB, {note}"


def fit(method: str, rows: int, seed: int) -> str:
    formula, data, _ = simulate("beta", rows, 0, seed, TEN)
    pb.fit(formula, data[:100], progress=False)

    def work() -> str:
        idata = pb.fit(formula, data, method=method, seed=seed, progress=False)
        return f"ESS {pb.summary(idata)['ess_bulk'].min():.0f}, k-hat {idata.attrs.get('k_hat')}"

    return f"{method} on {rows:,} rows: {measured(work)}"


def preparation(seed: int) -> str:
    formula, data, _ = simulate("beta", 200_000, 2000, seed)

    def work() -> str:
        with (
            progress_bar(False) as bar,
            open_target(lay_out(define(prepare(checked_spec(formula), data))), bar),
        ):
            return "up to Stan's data file"

    return f"preparing 200,000 rows in 2,000 groups: {measured(work)}"


def updating(seed: int) -> str:
    formula, data, _ = simulate("beta", 1100, 0, seed, {"x1": 1, "x2": -0.5})
    idata, times = pb.fit(formula, data[:100], seed=seed, progress=False), [time.perf_counter()]
    for end in range(120, 1101, 20):
        idata = pb.update(idata, data[end - 20 : end], progress=False)
    times.append(time.perf_counter())
    for end in range(120, 1101, 20):
        pb.fit(formula, data[:end], seed=seed, progress=False)
    updates, refits = times[1] - times[0], time.perf_counter() - times[1]
    return (
        f"50 updates of 20 rows: {updates:.1f} s, {updates / refits:.2f} of the time of 50 refits"
    )


def gibbs(seed: int) -> str:
    formula, data, options = simulate("ln3", 2000, 0, seed)
    idata = pb.fit(formula, data, method="gibbs", seed=seed, progress=False, **options)
    ess = pb.summary(idata).loc["threshold", "ess_bulk"]
    return f"Gibbs on 2,000 rows: the threshold's bulk ESS is {ess:.0f}"


def series(seed: int) -> str:
    def seconds(formula: str, rows: int) -> float:
        data, began = simulated("beta", rows, seed), time.perf_counter()
        pb.fit(formula, data, seed=seed, progress=False)
        return time.perf_counter() - began

    plain = [seconds("y ~ x", 2000) for _ in range(2)][-1]
    small, large = (seconds("y ~ x + ar(t)", rows) for rows in (2000, 20_000))
    return (
        f"ar() on 2,000 beta rows: {small:.1f} s, {small / plain:.1f} times the fit without it; "
        f"20,000 rows take {large / small:.1f} times as long"
    )


def in_groups(rows: int, groups: int, seed: int) -> str:
    model = grouped(np.random.default_rng(seed), rows, groups)
    pb.fit("y ~ x1", model.data[:100], progress=False)

    def work() -> str:
        return pb.fit(model.formula, model.data, seed=seed, progress=False).attrs["tuning"]

    return f"{rows:,} rows in {groups:,} groups: {measured(work)}"


def measurement(seed: int) -> str:
    """The times of rounded, censored and both, over that of exact rows."""

    def seconds(model: Simulated) -> float:
        return time_pybstan(model.formula, model.data, seed, **model.options).seconds

    seconds(wide(np.random.default_rng(seed), 387, 5))  # The first fit pays for imports.
    lines = []
    for rows, groups in ((387, 0), (387, 20), (20_000, 0), (20_000, 40), (20_000, 2000)):
        rng = np.random.default_rng(seed)
        model = grouped(rng, rows, groups) if groups else wide(rng, rows, 5)
        exact = seconds(model)
        kinds = ((True, False), (False, True), (True, True))
        ratios = ", ".join(f"{seconds(as_measured(model, *kind)) / exact:.1f}" for kind in kinds)
        lines.append(f"{rows:,} rows, {groups:,} groups: exact {exact:.1f} s; {ratios}")
    return "\n".join([measurement.__doc__, *lines])


JOBS = {
    **{
        f"groups-{rows}-{groups}": (in_groups, rows, groups)
        for rows, groups in ((2000, 200), (20_000, 200), (20_000, 2000))
    },
    "measurement": (measurement,),
    "series": (series,),
    "groups": (preparation,),
    "update": (updating,),
    "gibbs": (gibbs,),
    **{f"nuts-{rows}": (fit, "nuts", rows) for rows in (1000, 10_000, 100_000)},
    **{f"laplace-{rows}": (fit, "laplace", rows) for rows in (100_000, 1_000_000)},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    given = parser.parse_args()
    for name in given.only:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            print(fresh.submit(*JOBS[name], given.seed).result(), flush=True)


if __name__ == "__main__":
    main()
