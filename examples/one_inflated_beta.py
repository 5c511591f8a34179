"""One-inflated beta regression: uptime, when many weeks have no outage. The data are simulated."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import pybstan as pb

rng = np.random.default_rng(1)
age = rng.uniform(0, 12, 400)
mu = expit(3 - 0.12 * age)
no_outage = rng.random(400) < expit(0.5 - 0.25 * age)
uptime = np.where(no_outage, 100, 100 * rng.beta(60 * mu, 60 * (1 - mu)))
weeks = pd.DataFrame({"age": age, "uptime": uptime})

idata = pb.fit(
    ["uptime ~ age", "theta ~ age"], weeks, family="one_inflated_beta", bounds=(0, 100), seed=1
)

print("Simulated data. Change in mean uptime, in percentage points, per year of a machine's age")
print(pb.effects(idata, "age").round(2).to_string())

Path("output/fits").mkdir(parents=True, exist_ok=True)
pb.save(idata, "output/fits/one_inflated_beta.nc")
pb.report(
    idata,
    "output/fits/one_inflated_beta.html",
    lsl=80,
    title="Uptime and machine age (simulated data)",
)
