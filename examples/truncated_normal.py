"""Truncated normal regression: the ammonia that a plant loses, which cannot be negative."""

from pathlib import Path

import pandas as pd

import pybstan as pb

days = pb.datasets.load("stackloss")
idata = pb.fit(
    "stack_loss ~ air_flow + water_temp", days, family="truncated_normal", bounds=(0, None), seed=1
)

settings = pd.DataFrame({"air_flow": [50, 60, 70], "water_temp": [18, 21, 24]})
print("Ammonia lost, per mille: the mean, and the range of 95% of days")
print(settings.join(pb.predict(idata, settings)).round(1).to_string(index=False))

Path("output/fits").mkdir(parents=True, exist_ok=True)
pb.save(idata, "output/fits/truncated_normal.nc")
pb.report(idata, "output/fits/truncated_normal.html", title="Stack loss of an ammonia plant")
