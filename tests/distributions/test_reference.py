"""The laws against values computed with mpmath at 100 digits."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pybstan import distributions

OUTPUTS = ["logpdf", "logcdf", "logsf", "mean", "variance"]
TABLE = pd.read_csv(Path(__file__).parents[1] / "reference" / "densities.csv", engine="pyarrow")
LAWS = {name.lower(): getattr(distributions, name) for name in distributions.__all__}


def evaluate(family, y, **parameters):
    law = LAWS[family.replace("_", "")](**parameters)
    return [law.logpdf(y), law.logcdf(y), law.logsf(y), law.mean(), law.var()]


@pytest.mark.parametrize("family", TABLE["family"].unique())
def test_laws_match_the_reference_as_arrays_and_as_scalars(family):
    rows = TABLE[TABLE["family"] == family].dropna(axis="columns", how="all")
    inputs = rows.drop(columns=["family", *OUTPUTS])
    expected = pytest.approx(rows[OUTPUTS].to_numpy(), rel=1e-9, abs=1e-9)
    assert np.transpose(evaluate(family, **inputs)) == expected
    assert np.array([evaluate(family, **row) for row in inputs.to_dict("records")]) == expected
