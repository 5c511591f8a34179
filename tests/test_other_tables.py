"""A table of polars or Arrow gives what the same table of pandas gives."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pybstan as pb
from pybstan.model.model import prepare
from pybstan.model.spec import checked_spec
from tests.cases import CASES

DATA = CASES["beta"].simulate(80, 1)
OPTIONS = {"bounds": (10, 50), "seed": 1, "progress": False}
KINDS = {
    "polars": pl.from_pandas,
    "lazy": lambda table: pl.from_pandas(table).lazy(),
    "arrow": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
}


def checked(formula, table, **options):
    return prepare(checked_spec(formula, **options), table).table


@pytest.fixture(scope="module")
def idata():
    return pb.fit("y ~ x + g", DATA, **OPTIONS)


@pytest.mark.parametrize("convert", KINDS.values(), ids=KINDS)
def test_each_call_takes_the_table(idata, convert):
    assert pb.summary(pb.fit("y ~ x + g", convert(DATA), **OPTIONS)).equals(pb.summary(idata))
    for call in (pb.predict, pb.monitor):
        assert call(idata, convert(DATA[:5])).equals(call(idata, DATA[:5]))
    assert pb.update(idata, convert(DATA[:2])).observed_data.sizes["row"] == 82


def test_a_lazy_table_is_read_once_so_that_limits_stay_with_their_rows(idata):
    rows, reads = DATA[:9].assign(cap=np.linspace(20, 40, 9)), []

    def reordering(table):
        reads.append(table)
        return table if len(reads) == 1 else table.reverse()

    lazy = pl.from_pandas(rows).lazy().map_batches(reordering)
    assert pb.probability(idata, lazy, above="cap").equals(pb.probability(idata, rows, above="cap"))


@given(st.permutations("bbaacc"))
@settings(max_examples=10, derandomize=True, deadline=None)
def test_only_an_enum_orders_its_levels(labels):
    table = pl.DataFrame({"g": labels, "y": np.linspace(0.2, 0.7, 6)})
    for kind, first in ((pl.String, "a"), (pl.Categorical, "a"), (pl.Enum(list("cab")), "c")):
        found = checked("y ~ g", table.cast({"g": kind}))["g"]
        assert found.tolist() == labels and found.cat.categories[0] == first


def test_gaps_change_no_other_value():
    ids = [2**60, 2**60 + 1, None, 2**60, 2**60 + 1, 2**60, 2**60 + 1, 2**60, 2**60]
    table = pl.DataFrame(
        {
            "id": ids,
            "count": [1, 4, 2, 8, None, 3, 9, 2, 6],
            "day": [dt.date(2026, 1, day) for day in range(1, 10)],
            "flag": [True, False, True, None, True, False, False, True, True],
            "y": [Decimal(f"0.{digit}") for digit in (3, 1, 4, 1, 5, 9, 2, 6, 5)],
        }
    )
    found = checked("y ~ count + day + flag + (1 | id)", table, missing="drop")
    assert found.index.tolist() == [0, 1, 5, 6, 7, 8]
    assert found["id"].tolist() == [str(ids[i]) for i in found.index]
    assert found["count"].tolist() == [1, 4, 3, 9, 2, 6] and found["y"].iloc[0] == 0.3
    assert found["day"].iloc[0] == pd.Timestamp("2026-01-01") and found["flag"].dtype == bool
    with pytest.raises(pb.InputError, match=r'"count" is missing .*index 4'):
        checked("y ~ count", table)


def test_a_file_name_is_told_to_be_read_first():
    with pytest.raises(pb.InputError, match="not str. Read the file first"):
        pb.fit("y ~ x", "data.csv")
