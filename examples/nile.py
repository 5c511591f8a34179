"""Flood frequency by LN3: return levels of the Nile's yearly flow at Aswan, 1871 to 1970.

These are yearly volumes; a series of yearly peaks is fitted in the same way. The flow dropped
after 1898, so a second model lets the level step there, and the report compares the two.
"""

from pathlib import Path

import pybstan as pb

nile = pb.datasets.load("nile")
nile["after_1898"] = nile["year"] > 1898
idata = pb.fit("volume ~ 1", nile, family="ln3", bounds=(0, None), seed=1)
stepped = pb.fit("volume ~ after_1898", nile, family="ln3", bounds=(0, None), seed=1)
fits = {"one level": idata, "a step after 1898": stepped}

print("The yearly flow, in 1e8 m³, that is exceeded once in T years (with the step: after it)")
for name, fit in fits.items():
    for years in (10, 100):
        level, lower, upper = pb.quantile(fit, {"after_1898": True}, return_period=years).iloc[0]
        print(f"{name:>18}, T = {years:3}: {level:.0f} ({lower:.0f} to {upper:.0f})")

Path("output/fits").mkdir(parents=True, exist_ok=True)
pb.save(idata, "output/fits/nile.nc")
pb.report(fits, "output/fits/nile.html", title="Yearly flow of the Nile")
