"""Beta regression: how the share of income spent on food falls as income rises (Engel, 1857)."""

from pathlib import Path

import pandas as pd

import pybstan as pb

idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), family="beta", seed=1)

households = pd.DataFrame({"income": [500, 1000, 2000]})
print("Food's share of income: the mean, and the range of 95% of households")
print(households.join(pb.predict(idata, households)).round(3).to_string(index=False))

Path("output/fits").mkdir(parents=True, exist_ok=True)
pb.save(idata, "output/fits/beta.nc")
pb.report(idata, "output/fits/beta.html", title="Food share and income")
