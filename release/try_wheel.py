"""Fit every family with the installed wheel. `.ci/check-wheel` runs this with no other tool."""

import time

began = time.perf_counter()


def main() -> None:
    import numpy as np

    import pybstan as pb

    data = pb.datasets.load("engel")
    pb.fit("food_share ~ log(income)", data, seed=1)
    print(f"The first fit took {time.perf_counter() - began:.1f} s, with the imports.")
    zeros = data.food_share.mask(data.index % 10 == 0, 0)
    both = zeros.mask(data.index % 10 == 5, 1)
    altered = {"zero_inflated_beta": zeros, "one_inflated_beta": 1 - zeros}
    altered |= {"zero_one_inflated_beta": both, "ordered_beta": both}
    altered["beta_mixture"] = (data.food_share + data.index % 2) / 2
    altered["triangular"] = np.random.default_rng(1).triangular(0, 0.7, 1, 200)
    for family in pb.FamilyName.__args__:
        y = altered.get(family, data.food_share)
        bounds = (0, 1) if family.startswith("truncated") else None
        idata = pb.fit("y ~ 1", {"y": y}, family=family, bounds=bounds, seed=1, progress=False)
        mean = pb.predict(idata, by=True)["mean"].iloc[0]
        assert pb.diagnose(idata).ok and abs(mean - y.mean()) < y.std() / 2, (family, mean)
        print(f"{family} fits.")
    pb.report(idata, "report.html")


if __name__ == "__main__":
    main()
