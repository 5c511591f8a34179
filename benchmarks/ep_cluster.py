"""Expectation propagation on simulated Parquet files, on a Dask cluster of worker processes.

It measures time and memory by rows and workers, and checks that a killed worker changes no draw.
"""

import argparse
import os
import pickle
import signal
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from scipy.special import expit

import pybstan as pb
from benchmarks.cluster import cluster, executed
from pybstan.methods.sites import refined

FILE_ROWS = 500_000
TRUTH = {"mu_coef[x1]": 0.4, "mu_coef[x2]": -0.2, "mu_coef[line[west]]": 0.1, "phi": 20}


def write(folder: Path, rows: int, seed: int) -> list[str]:
    paths = [str(folder / f"{k:03}.parquet") for k in range(rows // FILE_ROWS)]
    for k, path in enumerate(paths):
        rng = np.random.default_rng([seed, k])
        (x1, x2), west = rng.normal(size=(2, FILE_ROWS)), rng.random(FILE_ROWS) < 0.5
        mu, line = expit(-0.5 + 0.4 * x1 - 0.2 * x2 + 0.1 * west), np.where(west, "west", "east")
        y = rng.beta(20 * mu, 20 * (1 - mu))
        pd.DataFrame({"y": y, "x1": x1, "x2": x2, "line": line}).to_parquet(path)
    return paths


def fit(paths: list[str], client):
    data = dd.read_parquet(paths)
    return pb.fit("y ~ x1 + x2 + line", data, method="ep", executor=client, seed=1, progress=False)


@contextmanager
def peaks(client):
    """The most GB that the caller and any worker held, each with its Stan processes."""
    owners = {os.getpid(): "caller"} | dict.fromkeys(client.run(os.getpid).values(), "worker")
    most, done = {"caller": 0.0, "worker": 0.0}, threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            for pid, role in owners.items():
                with suppress(psutil.Error):
                    own = psutil.Process(pid)
                    parts = [own, *(x for x in own.children() if x.name() == "beta")]
                    most[role] = max(most[role], sum(x.memory_info().rss for x in parts) / 1e9)

    threading.Thread(target=watch, daemon=True).start()
    yield most
    done.set()


def measured(label: str, paths: list[str], client):
    with peaks(client) as most:
        began = time.perf_counter()
        idata = fit(paths, client)
        seconds = time.perf_counter() - began
    table = pb.summary(idata).loc[list(TRUTH)]
    off = ((table["mean"] - list(TRUTH.values())).abs() / table["sd"]).max()
    print(
        f"{len(paths) * FILE_ROWS:>10,} rows, {label}: {seconds:.0f} s, {idata.attrs['rounds']} "
        f"rounds, caller {most['caller']:.2f} GB, worker {most['worker']:.2f} GB, k-hat "
        f"{idata.attrs['k_hat']:.2f}, {off:.1f} sds from the truth, ok {pb.diagnose(idata).ok}",
        flush=True,
    )
    return idata, seconds


def kill_after(tasks: int, client) -> threading.Thread:
    victim, until = min(client.run(os.getpid).values()), executed(client) + tasks

    def kill() -> None:
        while executed(client) < until:
            time.sleep(0.1)
        os.kill(victim, signal.SIGKILL)

    (thread := threading.Thread(target=kill, daemon=True)).start()
    return thread


def bytes_per_round(folder: Path, parameters: int) -> tuple[int, int]:
    """What the job of one partition in one round pickles to, and its result."""
    sizes = []

    class Counting(ThreadPoolExecutor):
        def submit(self, call, work, *rest):
            future = super().submit(call, work, *rest)
            if work.func is refined:
                sizes.append([len(pickle.dumps(x)) for x in ((work, *rest), future.result())])
            return future

    rng, path = np.random.default_rng(0), folder / "wide.pq"
    data = pd.DataFrame(rng.normal(size=(2000, parameters - 2))).add_prefix("x")
    data.assign(y=rng.beta(9, 9, 2000)).to_parquet(path)
    with Counting(1) as executor:
        pb.fit("y ~ .", dd.read_parquet(path), method="ep", executor=executor, progress=False)
    return sizes[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--seed", type=int, default=1, help="of the simulated data")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for parameters in (5, 20, 100):
            sent, back = bytes_per_round(Path(folder), parameters)
            print(f"{parameters} parameters: {sent:,} bytes to a shard a round, and {back:,} back")
        paths = write(Path(folder), given.rows, given.seed)
        quarter = paths[: len(paths) // 4]
        with cluster(1) as client:
            one, slow = measured("one worker", quarter, client)
        with cluster(2) as client:
            before = executed(client)
            two, quick = measured("two workers", quarter, client)
            tasks = executed(client) - before
            measured("two workers", paths[: len(paths) // 2], client)
            measured("two workers", paths, client)
            killer = kill_after(2 * tasks // 3, client)
            killed, _ = measured("two workers, one killed", quarter, client)
    same = all(x["posterior"].equals(one["posterior"]) for x in (two, killed))
    print(
        f"Two workers are {slow / quick:.2f} times as fast as one. The draws are the same: {same}"
    )
    raise SystemExit(killer.is_alive() or not same)


if __name__ == "__main__":
    main()
