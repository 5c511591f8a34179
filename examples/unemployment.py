"""A bounded time series: US unemployment by quarter, 1959 to 2009, with a forecast.

Unemployment rises faster than it falls, which no autoregression does, and the report says so.
"""

from pathlib import Path

import pandas as pd

import pybstan as pb

quarters = pb.datasets.load("unemployment")
idata = pb.fit("unemployment ~ ar(quarter, p=2)", quarters, bounds=(0, 100), seed=1)

ahead = pd.DataFrame({"quarter": quarters["quarter"].max() + pd.Series([1, 4, 12, 40])})
forecast = pb.predict(idata, ahead)[["mean", "lower", "upper"]]
forecast["P(over 10%)"] = pb.probability(idata, ahead, above=10)["probability"]
print("Unemployment in percent, 1, 4, 12 and 40 quarters after the third of 2009")
print(ahead.join(forecast).round(2).to_string(index=False))

Path("output/fits").mkdir(parents=True, exist_ok=True)
pb.save(idata, "output/fits/unemployment.nc")
pb.report(idata, "output/fits/unemployment.html", title="US unemployment")
