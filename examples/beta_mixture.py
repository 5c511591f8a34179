"""A beta mixture: moisture in sacks from two unlabelled dryers. The data are simulated."""

from pathlib import Path

import numpy as np
import pandas as pd

import pybstan as pb

rng = np.random.default_rng(1)
mu = np.where(rng.random(400) < 0.7, 0.11, 0.18)
sacks = pd.DataFrame({"moisture": 100 * rng.beta(500 * mu, 500 * (1 - mu))})

idata = pb.fit("moisture ~ 1", sacks, family="beta_mixture", components=2, bounds=(0, 100), seed=1)

print("Simulated data. Each dryer's mean moisture (truly 11, 18) and output (70, 30), in percent")
estimates = pb.summary(idata).loc[["mu1", "mu2", "weight1", "weight2"], ["mean", "lower", "upper"]]
print((100 * estimates).round(1).to_string())
print("Which dryer the first sacks came from")
print(sacks.join(pb.membership(idata)).head().round(2).to_string(index=False))

Path("output/fits").mkdir(parents=True, exist_ok=True)
pb.save(idata, "output/fits/beta_mixture.nc")
pb.report(
    idata,
    "output/fits/beta_mixture.html",
    usl=20,
    title="Moisture from two dryers (simulated data)",
)
