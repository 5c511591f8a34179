"""Dates from text. pandas parses them; the order of day and month must follow from the cells."""

import re
import warnings

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from pybstan.cli.reading.numbers import numbers
from pybstan.cli.reading.options import Reading, if_labels, refuse
from pybstan.errors import InputError
from pybstan.table.text import reads_as

SERIAL = "serial"
"""The date format of a spreadsheet's day numbers, which count from the end of 1899."""
_ISO = "[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T][0-9].*)?"
_IN_DIGITS = r"^\D*(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d+)"
_BEFORE_TIME, _EPOCH = ",?[ T]+", "1970-01-01"
_TIME = f"{_BEFORE_TIME}[0-9][0-9]?:.*"
_GIVE_ORDER = "Give their order, as in --date-format %d/%m/%Y or --date-format %m/%d/%Y."


def in_format(text: pd.Series, form: str, day_first: bool = False) -> pd.Series:
    """UTC dates, and NaT where a cell does not fit."""
    try:
        dates = pd.to_datetime(text, format=form, dayfirst=day_first, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f'--date-format "{form}" is not valid: {error}.') from None
    return dates.dt.as_unit("us")


def dates(text: pd.Series, reading: Reading) -> pd.Series:
    """An empty cell is NaT."""
    if reading.date_format == SERIAL and not text.str.fullmatch(f"|{_ISO}").all():
        days = pd.to_timedelta(numbers(text, reading), unit="D", errors="coerce").dt.round("ms")
        return (pd.Timestamp("1899-12-30") + days).dt.as_unit("us")
    found = in_format(text.where(iso := text.str.fullmatch(_ISO)), "ISO8601")
    if reading.date_format not in (None, SERIAL):
        found = in_format(text, str(reading.date_format)).fillna(found)
    elif (others := ~iso & (text != "")).any():
        found = found.fillna(_as_written(text, others))
    if (bad := found.isna() & (text != "")).any():
        way_out = (
            "Write dates as 2024-12-31, or give their form, as in --date-format %d/%m/%Y. If they "
            f"are numbers, pass --number. {if_labels(text)}"
        )
        refuse(text, bad, "has dates that are not valid", way_out)
    return found.dt.tz_localize(None)


def _as_written(text: pd.Series, chosen: pd.Series) -> pd.Series:
    days = text.str.replace(_TIME, "", regex=True)
    distinct = pd.Series(
        [day for day in days[chosen].unique() if reads_as(day) == "date"], dtype=str
    )
    day_first = _day_is_first(text, days, distinct)
    found = in_format(text[:0], "ISO8601")
    for year_first, own in distinct.groupby(distinct.str.match(r"\D*\d{4}")):
        among = chosen & days.isin(own)
        found = pd.concat([found, _parsed(days[among], day_first and not year_first)])
    # Days and times of day repeat, even where no two cells are alike.
    if (timed := chosen & (days != text)).any():
        times = text[timed].str.replace(
            f"^.*?{_BEFORE_TIME}([0-9][0-9]?:)", rf"{_EPOCH} \1", regex=True
        )
        elapsed = _parsed(times, False) - pd.Timestamp(_EPOCH, tz="UTC")
        found += elapsed.reindex(found.index, fill_value=pd.Timedelta(0))
    short_year = ~days.loc[found.index].str.contains("[0-9]{4}")
    if (late := short_year & (found > pd.Timestamp.now("UTC") + pd.Timedelta(days=1000))).any():
        way_out = "Write years with four digits, or pass --date-format if %y reads them rightly."
        refuse(
            text, late.reindex(text.index, fill_value=False), "has dates with no century", way_out
        )
    return found


def _parsed(text: pd.Series, day_first: bool) -> pd.Series:
    """The first cell's format is many times quicker, and leaves only the odd cells to "mixed"."""
    codes, kinds = pd.factorize(text)
    cells = pd.Series(kinds)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It doubts an order that has been settled.
        form = guess_datetime_format(cells[0], day_first and bool(re.match(_IN_DIGITS, cells[0])))
        found = in_format(cells, form or "mixed", day_first)
        found = found.fillna(in_format(cells[found.isna()], "mixed", day_first))
    return found.take(codes).set_axis(text.index)


def _day_is_first(text: pd.Series, days: pd.Series, distinct: pd.Series) -> bool:
    parts = distinct.str.extract(_IN_DIGITS).dropna()
    first, second, last = (parts[j].astype(int) for j in (0, 2, 3))

    def rows(among: pd.Series) -> pd.Series:
        return days.isin(distinct[parts.index[among]])

    by_day, by_month = first > 12, second > 12
    if by_day.any() and by_month.any():
        rarer = min(rows(by_day), rows(by_month), key=pd.Series.sum)
        refuse(text, rarer, "has day and month in another order than elsewhere", "Correct them.")
    if not by_day.any() and not by_month.any() and (first != second).any():
        refuse(
            text, rows(first != second), "has dates whose day and month are ambiguous", _GIVE_ORDER
        )
    # 26/01/13 may start with its year. With points, as in 13.01.26, that is not done.
    if len(parts) and not by_month.any() and (last <= 31).all() and (parts[1] != ".").all():
        way_out = "Give their order, as in --date-format %d/%m/%y or --date-format %y/%m/%d."
        refuse(text, rows(last <= 31), "has dates whose day and year are ambiguous", way_out)
    return bool(by_day.any())
