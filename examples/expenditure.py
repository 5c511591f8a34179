"""Hierarchical LN3, after Ismartini: household spending in districts. The data are simulated."""

from pathlib import Path

import pandas as pd

import pybstan as pb

households = pb.datasets.load("households")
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
