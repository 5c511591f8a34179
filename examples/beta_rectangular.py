"""Beta-rectangular regression: a process yield with wild readings. The data are simulated."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import pybstan as pb

rng = np.random.default_rng(1)
temperature = rng.uniform(150, 210, 300)
mu = expit(1.2 + 0.02 * (temperature - 180))
wild = rng.random(300) < 0.08
share = np.where(wild, rng.random(300), rng.beta(120 * mu, 120 * (1 - mu)))
runs = pd.DataFrame({"temperature": temperature, "yield_percent": 100 * share})

idata = pb.fit(
    "yield_percent ~ temperature", runs, family="beta_rectangular", bounds=(0, 100), seed=1
)

print("Simulated data, with 8% wild readings.")
theta = pb.summary(idata).loc["theta"]
print(f"Wild readings: {theta['mean']:.1%} ({theta.lower:.1%} to {theta.upper:.1%})")
settings = pd.DataFrame({"temperature": [160, 180, 200]})
print("Median yield in percent")
print(settings.join(pb.quantile(idata, settings, q=0.5)).round(1).to_string(index=False))

Path("output/fits").mkdir(parents=True, exist_ok=True)
pb.save(idata, "output/fits/beta_rectangular.nc")
pb.report(
    idata, "output/fits/beta_rectangular.html", title="Yield and temperature (simulated data)"
)
