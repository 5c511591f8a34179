"""Zero-inflated beta regression: scrap, when many batches have none. The data are simulated."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import pybstan as pb

rng = np.random.default_rng(1)
speed = rng.uniform(80, 140, 400)
mu = expit(-3.9 + 0.015 * (speed - 110))
flawless = rng.random(400) < expit(-1 - 0.04 * (speed - 110))
scrap = np.where(flawless, 0, 100 * rng.beta(300 * mu, 300 * (1 - mu)))
batches = pd.DataFrame({"speed": speed, "scrap": scrap})

idata = pb.fit(
    ["scrap ~ speed", "theta ~ speed"],
    batches,
    family="zero_inflated_beta",
    bounds=(0, 100),
    seed=1,
)

settings = pd.DataFrame({"speed": [90, 110, 130]})
print("Simulated data. The chance that a batch has more than 4% scrap")
print(settings.join(pb.probability(idata, settings, above=4)).round(4).to_string(index=False))

Path("output/fits").mkdir(parents=True, exist_ok=True)
pb.save(idata, "output/fits/zero_inflated_beta.nc")
pb.report(
    idata,
    "output/fits/zero_inflated_beta.html",
    usl=4,
    title="Scrap and line speed (simulated data)",
)
