"""Regional flood frequency: 100-year floods at 15 gauged sites, and at one without a gauge.

The peaks are simulated. They follow a generalised extreme value distribution, and not the LN3 that
is fitted, and grow with the catchment's area to the power 0.75.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import pybstan as pb

rng = np.random.default_rng(1)
sites = pd.DataFrame({"site": [f"gauge {i + 1}" for i in range(15)] + ["ungauged"]})
sites["area"] = np.r_[np.geomspace(20, 5000, 15), 300].round()
index_flood = 2 * sites["area"] ** 0.75 * rng.lognormal(0, 0.2, len(sites))
growth = stats.genextreme(-0.05, 0.85, 0.3)
peaks = sites.loc[np.arange(15).repeat(rng.integers(12, 45, 15))]
peaks = peaks.assign(peak=index_flood).reset_index(drop=True)
peaks["peak"] *= growth.rvs(len(peaks), rng)

formulas = ["peak ~ log(area) + (1 | site)", "threshold ~ (1 | site)"]
idata = pb.fit(formulas, peaks, family="ln3", seed=1)

floods = pb.quantile(idata, sites, return_period=100)[["quantile", "lower", "upper"]]
print("The 100-year flood in m³/s, with its 95% interval (simulated data)")
table = sites.join(floods).assign(truth=index_flood * growth.ppf(0.99))
print(table.round().to_string(index=False))

Path("output/fits").mkdir(parents=True, exist_ok=True)
pb.save(idata, "output/fits/flood_region.nc")
pb.report(idata, "output/fits/flood_region.html", title="A simulated flood region")
