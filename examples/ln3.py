"""Three-parameter lognormal regression: household spending on food (Engel, 1857)."""

from pathlib import Path

import pandas as pd

import pybstan as pb

idata = pb.fit("foodexp ~ log(income)", pb.datasets.load("engel"), family="ln3", seed=1)

households = pd.DataFrame({"income": [500, 1000, 2000]})
print("Food spending in francs: the mean, and the range of 95% of households")
print(households.join(pb.predict(idata, households)).round().to_string(index=False))

Path("output/fits").mkdir(parents=True, exist_ok=True)
pb.save(idata, "output/fits/ln3.nc")
pb.report(idata, "output/fits/ln3.html", title="Food spending and income")
