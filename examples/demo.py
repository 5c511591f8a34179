"""From a table to a report: beta regression of poverty on schooling in the US states, in 2009."""

from pathlib import Path

import pybstan as pb

states = pb.datasets.load("statecrime")
idata = pb.fit("poverty ~ hs_grad", states, family="beta", bounds=(0, 100), seed=1)
print(pb.overview(idata))

Path("output").mkdir(exist_ok=True)
page = pb.report(idata, "output/demo.html", title="Poverty and schooling")
print(f"\nWrote the report to {page}. Open it in a browser.")
