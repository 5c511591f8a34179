"""Files give the clean table, or a message that names the cause and the flag."""

import datetime as dt
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st
from odf import opendocument
from odf import table as odf_table

from pybstan import InputError
from pybstan.cli.arguments import parser
from pybstan.cli.reading import options as files
from pybstan.cli.reading.table import table_to_fit
from pybstan.model.spec import checked_spec

CLEAN = {"y": [0.5, 0.25], "x": [1234.5, -2.0]}


def read_file(path, *flags, formula="y ~ x"):
    args = parser().parse_args(["fit", str(path), formula, *flags])
    return table_to_fit(args, checked_spec(formula))


@pytest.fixture
def read(tmp_path):
    def read(content, *flags, name="t.csv", formula="y ~ x"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(tmp_path / name, *flags, formula=formula)

    return read


@pytest.mark.parametrize(
    "content",
    [
        '\ufeff"y","x"\r\n0.5,1234.5\r\n0.25,-2',
        "\ufeff\n\ny,x\n\n0.5,1234.5\n  \n,\n0.25,-2\n,\n",
        "y , x,\r0.5, +1.2345E+03,\r.25 , −2.,\r",
        'y,x,a,a,\n0.5,1234.5,"1,2\n3",01/02/03,5%\n0.25,-2,,#REF!,\0\n',
        "y;x\n0.5;1234.5\n0.25;-2\n",
        "y\tx\n0.5\t1234.5\n0.25\t-2\n",
        "y|x|a, b\n0.5|1234.5|c\n0.25|-2|d\n",
        "sep=;\ny;x\n0,5;1234,5\n0,25;-2\n",
        "y;x;T, °C\n0,5;1.234,5;1\n0,25;-2;2\n",
        'y,x\n0.5,"1,234.5"\n0.25,-2\n',
        'y,x\n"0,5","1\u00a0234,5"\n"0,25",-2\n',
        "Report of y against x\n\ny,x\n0.5,1234.5\n0.25,-2\n",
        "Report,,\nresponse,y,\nsite,x,\ny,x,z\n0.5,1234.5,\n0.25,-2,\n",
        'Plant 2, "north\nY ;X\n0.5;1234.5\n0.25;-2\n',
        "y,x\nshare,m3/s\n0.5,1234.5\n0.25,-2\n",
        "n,y,x\na,0.5,1234.5\nb,0.25,-2\nTotal,0.75,1232.5\n",
    ],
)
def test_harmless_differences_need_no_flag(read, content):
    assert read(content).to_dict("list") == CLEAN


@pytest.mark.parametrize(
    ("content", "cause", "flags"),
    [
        ("y,x\n0.5,1234.5\n0.25,-2\nSource: us\n", "--skip-line 4", ["--skip-line", "4"]),
        ("n,y,x\na,0.5,1234.5\nb,0.25,-2\nTotal,0.3,1\n", "--skip-line 4", ["--skip-line", "4"]),
        ("y:x\n0.5:1234.5\n0.25:-2\n", "--sep", ["--sep", ":"]),
        ("y,x\n50%,1234.5\n25 %,-2\n", "--percent share", ["--percent", "share"]),
        ("y,x\n0.5,1234.5\n0.25,-2\n".encode("utf-16"), "utf-16", ["--encoding", "utf-16"]),
        ("y,x,é\n0.5,1234.5,\n0.25,-2,\n".encode("cp1252"), "cp1252", ["--encoding", "cp1252"]),
    ],
)
def test_the_message_names_the_flag_that_gives_the_clean_table(read, content, cause, flags):
    with pytest.raises(InputError, match=re.escape(cause)):
        read(content)
    assert read(content, *flags).to_dict("list") == CLEAN


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("y,x\n1,0.5,3\n2,0.2,4\n", [], "line 2 has 3 cells"),
        ("\ny,x\n0.5,3\n\n0,2,4\n", [], "line 5 has 3 cells"),
        ("y,x,z\n0.5,3,1\n0.2,4\n", [], "fewer on line 3"),
        ("y,x,x\n0.5,3,1\n0.2,4,2\n", [], '2 columns named "x"'),
        ('y,x\n0.5,"3\n0.2,4\n', [], "quotes"),
        ("y,X,x \n0.5,1,2\n", ["--factor", "x."], 'Unknown column "x."'),
        ("Title\ny,z\n0.5,1\n", [], 'Unknown column "x".*from: y, z'),
        ("y,x\nn.d.,1\n0.2,2\n0.3,3\n0.4,4\n", [], 'line 2.*"n.d."'),
        ('y,x\n0.5,1.5\n0.2,"2,5"\n', [], "not a number"),
        ('y,x\n1,"1,120"\n2,963\n', [], "--decimal"),
        ("", [], "empty"),
        ("y,x\n", [], "no rows"),
        ("y,x\n0.5,1\n0.2,2\n0.3,about 3\n", [], r'line 4.*"about 3"'),
        ("y,x\n0.5,1\n0.2,1\n0.3,1\n0.3,?\n0.3,x\n", [], "--factor"),
        ("y,x\n0.5,12 kg\n0.2,13 kg\n", [], "not a number"),
        ("y,x\n0.5,$12\n0.2,$13\n", [], "not a number"),
        ("y,x\n0.5,1_000\n0.2,3\n", [], "not a number"),
        ("y,x\n0.5,1\x002\n0.2,3\n0.2,4\n", [], "not a number"),
        ('y,x\n0.5,"1,5"\n0.2,3\n', ["--thousands", ","], "not a number"),
        ("y;x\n1;1.120\n2;963\n", [], "may mark thousands"),
        ("y,x\n0.5,5%\n0.2,0.3\n", ["--percent", "share"], "lacks the %"),
        ("y,x\n0.5,01\n0.2,02\n", [], "--factor.*--number"),
        ("y,x\n0.5,01/02/2024\n0.2,03/02/2024\n", [], "--date-format"),
        ("y,x\n0.5,13/02/2024\n0.2,02/14/2024\n", [], "another order"),
        ("y,x\n0.5,13/02/24\n0.2,14/02/24\n", [], "day and year are ambiguous"),
        ("y,x\n0.5,04-Jan-65\n0.2,04-Jan-20\n", [], "no century"),
        ("y,x\n0.5,13.01.2026\n0.2,31.02.2026\n0.2,14.02.2026\n", [], "not valid.*line 3"),
        ("y,x\n0.5,2024-02-30\n0.2,2024-02-03\n", [], "line 2"),
        ("y,x\n0.5,1\n", ["--encoding", "nonsense"], "--encoding"),
        ("y,x\n0.5,1\n", ["--factor", "z"], 'Unknown column "z"'),
    ],
)
def test_what_could_be_misread_is_refused(read, content, flags, message):
    with pytest.raises(InputError, match=message):
        read(content, *flags)


def test_rows_keep_the_files_line_numbers(read):
    table = read('title\n\ny,x,note\n0.5,1,"a\nb"\n\n0.2,2,\n', "--skip-rows", "1")
    assert (table.index.name, list(table.index)) == ("line", [4, 7])


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x + (1 | g)", "y ~ ."])
def test_labels_stay_distinct_while_na_among_numbers_is_missing(read, formula):
    table = read("y,x,g\n0.1,NA,NA\n0.2,2,None\n0.3,3,01\n0.4,n/a,1\n", formula=formula)
    assert list(table["g"]) == ["NA", "None", "01", "1"]
    np.testing.assert_array_equal(table["x"], [np.nan, 2, 3, np.nan])


def test_stated_types_and_missing_marks(read):
    content = "y,x\n0.1,10\n0.2,02\n0.3,-999.0\n"
    numbers = read(content, "--number", "x", "--na", "-999")["x"]
    np.testing.assert_array_equal(numbers, [10, 2, np.nan])
    assert list(read(content, "--factor", "x")["x"].cat.categories) == ["-999", "02", "10"]
    assert list(read("y,x\n0.1,10\n0.2,2\n", formula="y ~ C(x)")["x"].cat.categories) == ["2", "10"]
    assert list(read("y,x\n0.1,TRUE\n0.2,false\n")["x"]) == [True, False]


def test_dates(read):
    expected = [pd.Timestamp(2024, 2, 1), pd.Timestamp(2024, 2, 3, 11)]
    assert list(read("y,x\n0.1,2024-02-01\n0.2,2024-02-03T12:00+01:00\n")["x"]) == expected
    content = "y,x\n0.1,01/02/2024 00\n0.2,03/02/2024 11\n"
    assert list(read(content, "--date-format", "%d/%m/%Y %H")["x"]) == expected


@pytest.mark.parametrize(
    "form",
    [
        "%d %b %Y",
        "%d.%m.%Y",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%Y/%m/%d",
        "%B %d, %Y",
        "%d-%b-%y",
        "%d.%m.%y",
    ],
)
@pytest.mark.parametrize("time", ["", " %H:%M", " %I:%M:%S %p"])
def test_dates_whose_order_the_file_settles_need_no_flag(read, form, time):
    days = pd.date_range("2026-01-02", periods=30, freq="37h" if time else "2D")
    content = "y;x\n" + "".join(f"0.5;{day}\n" for day in days.strftime(form + time))
    assert list(read(content + "0.5;2026-03-04\n")["x"]) == [*days, pd.Timestamp("2026-03-04")]


def test_day_numbers_under_the_name_of_a_date_ask_for_a_flag(read):
    content, options = "y,date\n0.5,46026\n0.2,46027.5\n", {"formula": "y ~ date"}
    with pytest.raises(InputError, match="--date-format serial.*--number"):
        read(content, **options)
    found = read(content, "--date-format", "serial", **options)["date"]
    assert list(found) == [pd.Timestamp("2026-01-04"), pd.Timestamp("2026-01-05 12:00")]
    assert read(content, "--number", "date", **options)["date"].iloc[0] == 46026
    with pytest.raises(InputError, match="--date-format serial"):
        read(content.replace("date", "Day"), formula="y ~ Day")
    assert read(content.replace("date", "days"), formula="y ~ days")["days"].iloc[0] == 46026


def test_another_column_settles_the_decimal_mark(read):
    assert list(read("y;x\n0,5;1.120\n0,2;963\n")["x"]) == [1120, 963]
    assert list(read("y;x\n0.5;1.120\n0.2;963\n")["x"]) == [1.12, 963]
    assert list(read("y,x\n1,1.120\n2,963\n")["x"]) == [1.12, 963]


def test_misspelt_labels_and_measured_groups_need_factor(read):
    content = "y,g\n0.1,North\n0.2,north\n0.3,North\n"
    measured = "y,g\n" + "".join(f"0.5,{i / 7}\n" for i in range(30))
    for text, formula in ((content, "y ~ g"), (content, "y ~ ."), (measured, "y ~ (1 | g)")):
        with pytest.raises(InputError, match='--factor "g"'):
            read(text, formula=formula)
        assert read(text, "--factor", "g", formula=formula)["g"].nunique() > 1


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.lists(st.floats(allow_nan=False), min_size=1), st.sampled_from(".,"))
def test_floats_round_trip_exactly(tmp_path_factory, values, mark):
    path = tmp_path_factory.mktemp("floats") / "t.tsv"
    path.write_text("y\tx\n" + "".join(f"1\t{value!r}\n" for value in values).replace(".", mark))
    assert read_file(path, "--decimal", mark)["x"].tolist() == values


def workbook(path, rows, far_cell=None):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet("data")
    for row in rows:
        sheet.append(row)
    if far_cell:
        sheet[far_cell] = 1
    book.save(path)
    return path


def test_workbook(tmp_path, capsys):
    days = [dt.datetime(2024, 2, 1), dt.datetime(2024, 2, 3, 12)]
    rows = [[], ["Title"], ["y", "x", "g"], [0.125, days[0], "NA"], [], ["0,5", days[1], 7]]
    path = workbook(tmp_path / "t.XLSX", rows)
    flags = ["--sheet", "data", "--skip-rows", "2", "--decimal", ","]
    table = read_file(path, *flags, formula="y ~ x + (1 | g)")
    assert table.to_dict("list") == {"y": [0.125, 0.5], "x": days, "g": ["NA", "7"]}
    assert list(table.index) == [4, 6]
    with pytest.raises(InputError, match="Choose from: Sheet, data"):
        read_file(path, "--sheet", "other")
    assert read_file(path, formula="y ~ x + (1 | g)").equals(table)
    assert 'sheet "data". --sheet can name: Sheet' in capsys.readouterr().err


def write_xlsx(path, rows, form):
    workbook(path, rows)
    book = openpyxl.load_workbook(path)
    for (cell,) in book["data"]["B3:B4"]:
        cell.number_format = form
    book.save(path)


def write_xls(path, rows, form):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for i, row in enumerate(rows):
        for j, value in enumerate(row):
            sheet.write(i, j, value, xlwt.easyxf(num_format_str=form if j == 1 else "General"))
    book.save(path)


def write_ods(path, rows, form):
    book, sheet = opendocument.OpenDocumentSpreadsheet(), odf_table.Table(name="data")
    for row in rows:
        sheet.addElement(line := odf_table.TableRow())
        for j, value in enumerate(row):
            kind = "percentage" if j == 1 and form == "0.00%" else "float"
            text = {"valuetype": "string", "stringvalue": value}
            own = text if isinstance(value, str) else {"valuetype": kind, "value": value}
            line.addElement(odf_table.TableCell(**own))
    book.spreadsheet.addElement(sheet)
    book.save(str(path))


@pytest.mark.parametrize("write", [write_xlsx, write_xls, write_ods])
def test_cells_that_show_a_percentage_are_read_as_they_are_in_a_csv(write, tmp_path):
    path = tmp_path / f"t.{write.__name__.removeprefix('write_')}"
    rows = [["Title"], ["x", "y"], [1.125, 0.0304], [2, 0.07]]
    write(path, rows, "0.00%")
    with pytest.raises(InputError, match='has a % sign.*line 3, 4.*"3.04%".*--percent'):
        read_file(path)
    table = read_file(path, "--percent", "number")
    assert table.to_dict("list") == {"x": [1.125, 2], "y": [3.04, 7]}
    np.testing.assert_allclose(read_file(path, "--percent", "share")["y"], [0.0304, 0.07])
    write(path, rows, '0.00"%"')
    assert list(read_file(path)["y"]) == [0.0304, 0.07]
    with pytest.raises(InputError, match='finds no percentage, and column "y" lies between'):
        read_file(path, "--percent", "number")


@pytest.mark.parametrize("units", ["kg,m", ",-"])
def test_a_line_of_units_is_left_out_with_a_notice(read, units, capsys):
    assert read(f"y,x\n{units}\n0.5,1234.5\n0.25,-2\n").to_dict("list") == CLEAN
    assert "Line 2" in capsys.readouterr().err


def test_parquet_keeps_its_types(tmp_path):
    days = pd.to_datetime(["2024-02-01", "2024-02-03"])
    frame = pd.DataFrame({**CLEAN, "id": [2**60, 2**60 + 1], "code": ["1", "2"], "odd": [[1], []]})
    frame.set_axis(days.rename("day")).to_parquet(path := tmp_path / "t.parquet")
    table = read_file(path, formula="y ~ x + day + (1 | id)")
    ids = [str(2**60), str(2**60 + 1)]
    assert table.to_dict("list") == {**CLEAN, "day": list(days), "id": ids}
    with pytest.raises(InputError, match="stored as text.*--factor"):
        read_file(path, formula="y ~ code")


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls", "t.parquet"])
def test_a_damaged_file(read, name):
    with pytest.raises(InputError, match="damaged"):
        read("y,x\n0.5,1\n", name=name)


def test_only_local_files_are_read(tmp_path):
    (tmp_path / "t.csv").write_text("y,x\n0.5,1\n")
    for name in ((tmp_path / "t.csv").as_uri(), tmp_path):
        with pytest.raises(InputError, match="no such file"):
            read_file(name)


def test_files_past_the_limits_are_refused_before_they_are_read(tmp_path, monkeypatch):
    with (tmp_path / "sparse.csv").open("wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)
    far = workbook(tmp_path / "far.xlsx", [["y", "x"], [0.5, 1]], far_cell="XFD1048576")
    pd.DataFrame({"y": np.zeros(600), "x": 1}).to_parquet(tmp_path / "t.parquet")
    for reader in ("read_csv", "read_excel", "read_parquet"):
        monkeypatch.delattr(pd, reader)
    for path in (tmp_path / "sparse.csv", far):
        with pytest.raises(InputError, match="limit of"):
            read_file(path)
    monkeypatch.setattr(files, "MAX_CELLS", 1000)
    with pytest.raises(InputError, match="1,000 cells"):
        read_file(tmp_path / "t.parquet")
