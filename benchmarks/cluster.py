"""Fit 200 simulated groups of 100 rows locally and on a Dask cluster of worker processes.

It checks that the draws are the same everywhere, also when a worker is killed midway, and times
two workers against one. Run it on a quiet machine: python benchmarks/cluster.py
"""

import argparse
import os
import signal
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from scipy.special import expit

import pybstan as pb
from pybstan.many import Fits


def simulated(groups: int, rows: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    group, x = np.arange(groups).repeat(rows), rng.normal(size=groups * rows)
    mu = expit(rng.normal(-0.5, 0.5, groups)[group] + 0.4 * x)
    return pd.DataFrame({"y": rng.beta(20 * mu, 20 * (1 - mu)), "x": x, "sensor": group})


def timed(data: pd.DataFrame, executor: Any = None) -> tuple[Fits, float]:
    start = time.perf_counter()
    fits = pb.fit_many("y ~ x", data, by="sensor", seed=1, executor=executor, progress=False)
    return fits, time.perf_counter() - start


@contextmanager
def cluster(workers: int) -> Iterator[Client]:
    """A cluster on this machine only, whose workers have done their imports."""
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        ) as local,
        Client(local) as client,
    ):
        timed(simulated(4, 100, 0), client)
        yield client


def executed(client: Client) -> int:
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def with_a_worker_killed(data: pd.DataFrame, client: Client) -> tuple[Fits, float]:
    victim = min(client.run(os.getpid).values())
    halfway = executed(client) + data["sensor"].nunique() // 2
    killed_at = []

    def kill() -> None:
        while executed(client) < halfway:
            time.sleep(0.1)
        os.kill(victim, signal.SIGKILL)
        killed_at.append(time.perf_counter())

    threading.Thread(target=kill, daemon=True).start()
    result = timed(data, client)
    if not killed_at:
        raise SystemExit("The fits finished before the worker was killed. Use more groups.")
    return result


def same_draws(fits: Fits, others: Fits) -> bool:
    return list(fits) == list(others) and all(
        fits[key]["posterior"].equals(others[key]["posterior"]) for key in fits
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", type=int, default=200)
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1, help="of the simulated data")
    args = parser.parse_args()
    warnings.simplefilter("ignore", pb.DiagnosticWarning)
    data = simulated(args.groups, args.rows, args.seed)
    timed(simulated(1, args.rows, 0))
    runs = {"local processes, with start-up": timed(data)}
    with cluster(1) as client:
        runs["Dask, one worker"] = one = timed(data, client)
    with cluster(2) as client:
        runs["Dask, two workers"] = two = timed(data, client)
        runs["Dask, two workers, one killed"] = with_a_worker_killed(data, client)

    print(f"{args.groups} simulated groups of {args.rows} rows, {os.cpu_count()} cores")
    whole = True
    for name, (fits, seconds) in runs.items():
        same = same_draws(fits, one[0])
        whole &= same and len(fits) == args.groups
        print(
            f"{name:31}{seconds:7.1f} s  {len(fits)} fits, {len(fits.problems)} untrusted, "
            f"draws {'the same' if same else 'DIFFER'}"
        )
    print(f"Two workers are {one[1] / two[1]:.2f} times as fast as one.")
    return 0 if whole else 1


if __name__ == "__main__":
    raise SystemExit(main())
