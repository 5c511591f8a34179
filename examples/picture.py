"""Draw the README's picture."""

import pybstan as pb

idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), family="beta", seed=1)
pb.plots.fit(idata).savefig("docs/images/engel.png", dpi=110, metadata={"Software": None})
print("Wrote docs/images/engel.png.")
