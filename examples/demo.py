"""From a table to a report: beta regression of food's share of income (Engel, 1857)."""

from pathlib import Path

import pybstan as pb
from pybstan.cli.text import fit_text

idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), family="beta", seed=1)
print(fit_text(idata))

Path("output").mkdir(exist_ok=True)
page = pb.report(idata, "output/demo.html", title="Food share and income")
print(f"\nWrote the report to {page}. Open it in a browser.")
