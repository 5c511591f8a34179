"""Zero-one-inflated beta regression: a valve that is often shut or wide open. Simulated data."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import pybstan as pb

rng = np.random.default_rng(1)
load = rng.uniform(10, 50, 500)
mu = expit(0.06 * (load - 30))
at_a_stop = rng.random(500) < 0.25
wide_open = rng.random(500) < expit(0.15 * (load - 30))
opening = 100 * np.where(at_a_stop, wide_open, rng.beta(15 * mu, 15 * (1 - mu)))
hours = pd.DataFrame({"load": load, "opening": opening})

idata = pb.fit(
    ["opening ~ load", "p ~ load"], hours, family="zero_one_inflated_beta", bounds=(0, 100), seed=1
)

loads = pd.DataFrame({"load": [15, 30, 45]})
print("Simulated data. The chance that the valve is more than 90% open")
print(loads.join(pb.probability(idata, loads, above=90)).round(3).to_string(index=False))

Path("output/fits").mkdir(parents=True, exist_ok=True)
pb.save(idata, "output/fits/zero_one_inflated_beta.nc")
pb.report(
    idata,
    "output/fits/zero_one_inflated_beta.html",
    title="Valve opening and load (simulated data)",
)
