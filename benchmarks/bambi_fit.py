"""Fit FOLDER/data.csv with Bambi and nutpie, in Bambi's own environment.

Usage: python bambi_fit.py FOLDER FORMULA FAMILY SEED CAP. A short first fit warms its caches.
"""

import signal
import sys
import time
from pathlib import Path

import bambi
import numpy as np
import pandas as pd

folder, formula, family, seed, cap = sys.argv[1:]
data = pd.read_csv(Path(folder) / "data.csv")


def fit(**options):
    began = time.perf_counter()
    model = bambi.Model(formula, data, family=family)
    idata = model.fit(
        inference_method="nutpie", chains=4, random_seed=int(seed), progressbar=False, **options
    )
    return time.perf_counter() - began, idata.posterior


fit(draws=2, tune=2)
signal.alarm(int(float(cap)))
seconds, posterior = fit(draws=1000)
signal.alarm(0)
draws = {}
for name, variable in posterior.data_vars.items():
    values = variable.values.reshape(4, 1000, -1)
    draws |= {f"{name}.{i}" if i else name: values[..., i] for i in range(values.shape[2])}
np.savez(Path(folder) / "bambi.npz", seconds=seconds, **draws)
