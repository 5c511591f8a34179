"""Hierarchical LN3, after Ismartini: household spending in districts. The data are simulated."""

from pathlib import Path

import numpy as np
import pandas as pd

import pybstan as pb

rng = np.random.default_rng(1)
district = rng.integers(20, size=800)
members = 1 + rng.poisson(2.5, 800)
mu = 5.2 + 0.12 * members + rng.normal(0, 0.25, 20)[district]
households = pd.DataFrame(
    {
        "district": [f"D{number + 1:02}" for number in district],
        "members": members,
        "spending": 150 + rng.lognormal(mu, 0.45),
    }
)

idata = pb.fit(
    "spending ~ members + (1 | district)", households, family="ln3", bounds=(0, None), seed=1
)

print("Simulated data, in which nobody spends under 150.")
floor = pb.summary(idata).loc["threshold"]
print(f"Threshold: {floor['mean']:.0f} ({floor.lower:.0f} to {floor.upper:.0f})")
families = pd.DataFrame({"members": 4, "district": ["D01", "D02", "not surveyed"]})
print("The chance that a household of four spends under 300")
print(families.join(pb.probability(idata, families, below=300)).round(3).to_string(index=False))

Path("output/fits").mkdir(parents=True, exist_ok=True)
pb.save(idata, "output/fits/expenditure.nc")
pb.report(
    idata, "output/fits/expenditure.html", title="Household spending by district (simulated data)"
)
