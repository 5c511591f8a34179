"""Results are written in the format that the file's name says, and text stays text."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import stats

import pybstan as pb
from pybstan.cli import main
from tests.cases import CASES

DATA = CASES["beta"].simulate(80, 1, groups=4)
FIT = ["fit", "data.csv", "y ~ x", "--bounds", "10", "50", "--seed", "1"]
READERS = {
    "csv": pd.read_csv,
    "xlsx": pd.read_excel,
    "parquet": pd.read_parquet,
    "json": pd.read_json,
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, fit_of):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("data.csv", index=False)
    pb.save(fit_of("beta"), "fit.nc")


@pytest.mark.parametrize("form", READERS)
def test_each_table_in_each_format(form, fit_of):
    assert main(["predict", "fit.nc", "data.csv", "--out", f"rows.{form}"]) == 0
    rows, expected = READERS[form](f"rows.{form}"), pb.predict(fit_of("beta"), DATA)
    np.testing.assert_allclose(rows[["x", *expected]], DATA[["x"]].join(expected))
    assert list(rows.g) == list(DATA.g)
    assert main([*FIT, "--summary", f"one.{form}", "--out", "a.nc"]) == 0
    summary = pb.summary(pb.load("a.nc"))
    np.testing.assert_allclose(READERS[form](f"one.{form}").set_index("label"), summary)
    assert main([*FIT[:2], "y ~ 1", *FIT[3:], "--out", "b.nc"]) == 0
    assert main(["compare", "b.nc", "a.nc", "--out", f"ranks.{form}"]) == 0
    assert list(READERS[form](f"ranks.{form}")["fit"]) == ["a", "b"]


def test_a_summary_of_many_fits_has_their_keys(monkeypatch):
    monkeypatch.setenv("PYBSTAN_CORES", "1")
    main([*FIT, "--by", "g", "--summary", "all.xlsx"])
    assert pd.read_excel("all.xlsx").groupby("g").size().tolist() == [3] * 4


def test_text_stays_text_in_a_workbook():
    notes = ["=1+1", "{=A1}", "#N/A", "007", "http://example.org", "a\x1bb"]
    pd.DataFrame({"x": [0, 0, 0, 0, 0, 99], "=note": notes}).to_csv("new.csv", index=False)
    assert (
        main(["predict", "fit.nc", "new.csv", "--usl", "40", "--above", "40", "--out", "o.xlsx"])
        == 0
    )
    cells = openpyxl.load_workbook("o.xlsx").active["B"]
    assert {cell.data_type for cell in cells} == {"s"}
    found = pd.read_excel("o.xlsx", engine="calamine", keep_default_na=False)
    assert list(found["=note"]) == notes and list(found.extrapolated) == [False] * 5 + [True]


@pytest.mark.parametrize(
    "argv",
    [
        ["predict", "fit.nc", "--out", "o.xls"],
        ["predict", "fit.nc", "--json", "--out", "o.xlsx"],
        [*FIT, "--out", "o.xlsx"],
        [*FIT, "--summary", "o.docx"],
        ["report", "fit.nc", "--out", "o.pdf"],
    ],
)
def test_a_name_that_belies_the_content_is_refused(argv, capsys, tmp_path):
    assert main(argv) == 2
    assert "its name in ." in capsys.readouterr().err and not list(tmp_path.glob("o.*"))


def test_percent_cells_give_the_share_out_of_specification():
    scrap = stats.beta(12, 388).ppf((np.arange(200) + 0.5) / 200).round(4)
    book = openpyxl.Workbook()
    for value in ["SCRAP", *scrap]:
        book.active.append([value])
        book.active.cell(book.active.max_row, 1).number_format = "0.00%"
    book.save("scrap.xlsx")
    fit = ["fit", "scrap.xlsx", "scrap ~ 1", "--bounds", "0", "100", "--seed", "1", "--out", "s.nc"]
    assert main(fit) == 2 and main([*fit, "--percent", "number"]) == 0
    ppm = pb.capability(pb.load("s.nc"), usl=4)["ppm"].iloc[0]
    assert ppm == pytest.approx(1e6 * stats.beta(12, 388).sf(0.04), rel=0.05)


def test_censoring_flags_and_ends_on_the_command_line(capsys):
    data = DATA.assign(under=np.where(DATA.y < 20, "yes", "no"), y=DATA.y.clip(20))
    data.assign(low=data.y.where(DATA.y >= 20), high=data.y).to_csv("data.csv", index=False)
    assert main([*FIT, "--censored", "under"]) == 2
    assert "--censored flag=left" in capsys.readouterr().err
    assert main([*FIT, "--censored", "under=left", "--out", "a.nc"]) == 0
    assert main([*FIT, "--censored", "low", "--censored", "high", "--out", "b.nc"]) == 0
    assert pb.summary(pb.load("a.nc")).equals(pb.summary(pb.load("b.nc")))
    assert (
        main(["report", "b.nc", "--out", "b.html"]) == main(["export", "b.nc", "--out", "b"]) == 0
    )
