"""The command's flags. Nothing here may import NumPy, so a test holds them equal to the API's."""

import argparse
import re
from typing import Any, NoReturn

import pybstan
from pybstan.errors import InputError

FAMILIES = (
    *("beta", "beta_rectangular", "zero_inflated_beta", "one_inflated_beta"),
    *("zero_one_inflated_beta", "ordered_beta", "beta_mixture", "truncated_normal"),
    *("truncated_t", "ln3", "triangular", "uniform"),
)
METHODS = ("nuts", "advi", "laplace", "pathfinder", "metropolis", "gibbs", "em", "ep")
_FLAGS = {
    "links": "--link",
    "priors": "--prior",
    "progress": "--no-progress",
    "past": "--no-past",
    "q": "--quantile",
    "surrogate": "--no-surrogate",
}


def flag_of(option: str) -> str:
    return _FLAGS.get(option, f"--{option.replace('_', '-')}")


def _number_or_column(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _bound(text: str) -> float | str | None:
    return None if text.lower() == "none" else _number_or_column(text)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f'"{text}" is not a whole number of 0 or more')
    return int(text)


def _character(text: str) -> str:
    character = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(character) != 1 or character.isalnum() or character in '"\r\n+-':
        raise argparse.ArgumentTypeError(f'"{text}" is not one punctuation mark, "tab" or "space"')
    return character


class _Pairs(argparse.Action):
    """Gathers NAME=VALUE into a dict. A label may hold "=", as in mu_coef[bs(x, df=5)[1]]."""

    def __call__(self, parser: Any, namespace: Any, text: Any, flag: Any = None) -> None:
        name, _, value = (part.strip() for part in text.rpartition("="))
        pairs = getattr(namespace, self.dest) or {}
        if not name or not value:
            parser.error(f'{flag} takes {self.metavar}, not "{text}"')
        if name in pairs:
            parser.error(f'{flag} is given twice for "{name}"')
        setattr(namespace, self.dest, pairs | {name: value})


class _Censored(argparse.Action):
    """Gives a column, a pair of columns, or a dict of flags with their sides."""

    def __call__(self, parser: Any, namespace: Any, text: Any, flag: Any = None) -> None:
        (name, _, side), earlier = text.rpartition("="), namespace.censored
        flagged = bool(name) and side in ("left", "right")
        if earlier is not None and not isinstance(earlier, dict if flagged else str):
            parser.error(f"{flag} takes one column, two ends, or flags with their sides")
        if flagged:
            namespace.censored = (earlier or {}) | {name: side}
        else:
            namespace.censored = text if earlier is None else (earlier, text)


class _Version(argparse.Action):
    def __call__(self, parser: Any, *_: Any) -> None:
        print(f"pybstan {pybstan.__version__}")
        parser.exit()


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)
        # argparse would take -inf for a flag.
        self._negative_number_matcher = re.compile(r"-(\.?\d|inf$)", re.IGNORECASE)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


def _option(metavar: Any, help: str, type: Any = str, **more: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": help, "type": type, **more}


def _switch(help: str, value: bool = True) -> dict[str, Any]:
    return {"action": "store_const", "const": value, "help": help}


_MODEL = {
    "family": _option("NAME", f"{', '.join(FAMILIES)} (default: beta)"),
    "bounds": _option(
        ("LOWER", "UPPER"), "the limits of y: numbers, columns or none", _bound, nargs=2
    ),
    "links": _option("PARAMETER=LINK", "such as mu=probit; repeatable", action=_Pairs),
    "priors": _option("LABEL=PRIOR", 'such as "phi=gamma(2, 0.1)"; repeatable', action=_Pairs),
    "weights": _option("COLUMN", "how often each row occurs"),
    "censored": _option(
        "COLUMN",
        "a column of left, right or none; FLAG=left or FLAG=right; or twice, an interval's ends",
        action=_Censored,
    ),
    "resolution": _option("STEP", "what y was rounded to: a number or a column", _number_or_column),
    "missing": _option("raise|drop", "refuse rows with a missing value (default) or drop them"),
    "components": _option("N", "components of a beta mixture", int),
    "prior_only": _switch("draw from the priors, without the likelihood"),
}
_INFERENCE = {
    "method": _option("NAME", f"{', '.join(METHODS)} (default: nuts)"),
    "draws": _option("N", "draws per chain (default: 1000)", int),
    "chains": _option("N", "chains (default: 4)", int),
    "seed": _option("N", "the same seed gives the same draws (default: drawn and printed)", int),
    "progress": _switch("show no progress bar", False),
    "warmup": _option("N", "nuts: warm-up iterations of Stan's own adaptation", int),
    "adapt_delta": _option("P", "nuts: target acceptance rate", float),
    "max_depth": _option("N", "nuts: largest tree depth", int),
    "surrogate": _switch("nuts: always use the true log density", False),
    "algorithm": _option("meanfield|fullrank", "advi: the Gaussian to fit"),
    "iterations": _option("N", "advi, em, ep: most iterations", int),
    "starts": _option("N", "em: starting points", int),
    "shards": _option("N", "ep: parts of the rows (default: a folder's files)", int),
    "thin": _option("N", "metropolis: steps per draw", int),
}
FIT_OPTIONS = _MODEL | _INFERENCE
_READING = {
    "sep": _option("CHAR", "what separates cells", _character),
    "decimal": _option("CHAR", "the decimal mark", choices=(".", ",")),
    "thousands": _option("CHAR", "the mark between thousands", _character),
    "percent": _option("number|share", "read 12.5%% as 12.5 or 0.125", choices=("number", "share")),
    "encoding": _option("NAME", "such as cp1252 or utf-16 (default: utf-8)"),
    "skip_rows": _option("N", "lines above the header", _count),
    "skip_line": _option("N", "a line to leave out, such as a footnote", _count, action="append"),
    "sheet": _option("NAME", "the workbook's sheet (default: the first with the columns)"),
    "date_format": _option("FORMAT", "such as %%d/%%m/%%Y, or serial for day numbers"),
    "na": _option("TEXT", "a further mark of a missing value; repeatable", action="append"),
}
_TYPES = {
    "factor": _option("COLUMN", "read as labels; repeatable", action="append"),
    "number": _option("COLUMN", "read as numbers; repeatable", action="append"),
}
_LIMITS = {
    "lsl": _option("Y", "lower specification limit", float),
    "usl": _option("Y", "upper specification limit", float),
}
_POOL_BY = {
    "pool_by": _option("COLUMN", "one pooled result per value; repeatable", action="append")
}
_JSON = {"json": _switch("write JSON, and nothing else on standard output")}
_TABLE = "as .csv, .tsv, .json, .xlsx or .parquet"
_FIT_OUTPUT = {
    "out": _option("FILE", "save the fit as netCDF (with --by: a folder, to resume from)"),
    "summary": _option("FILE", f"write the estimates {_TABLE}"),
    "report": _option("FILE", "write an HTML report (with --by: a folder)"),
    **_LIMITS,
    **_POOL_BY,
    **_JSON,
    "by": _option("COLUMN", "one fit per value of this column; repeatable", action="append"),
}
_TAILS = {
    "below": _option("Y", "the probability of y < Y", float),
    "above": _option("Y", "the probability of y > Y (with --below: their sum)", float),
}
_LEVELS = {
    "q": _option("P", "the quantile of y at probability P", float, action="append"),
    "return_period": _option("T", "the level exceeded once in T periods", float, action="append"),
}
_QUANTITIES = {
    **_TAILS,
    **_LEVELS,
    "predictive": _switch("take the quantile of a new y, over all draws"),
    **_LIMITS,
    "content": _option("P", "a tolerance interval that holds this share of y", float),
    "r_squared": _switch("the Bayesian R-squared of all the rows, alone"),
}
_POOLING = {**_POOL_BY, "weights": _option("COLUMN", "how much each row counts in its pool")}
_PROB = {"prob": _option("P", "the mass of the intervals (default: 0.95)", float)}
_GROUPS = {
    "groups": _option("fitted|typical|average", "each row's own effects, none, or the population"),
    "progress": _INFERENCE["progress"],
}
_PAST = {"past": _switch("under ar(), give the long-run distribution and no forecast", False)}
_RISK = {"risk": _option("P", "the risk allowed (default: 0.0027)", float)}
_TABLE_OUTPUT = {"out": _option("FILE", f"{_TABLE} (default: standard output)"), **_JSON}
_EXIT_CODES = (
    "Exit codes: 0 good, 1 Stan or a write failed, 2 bad input, 3 a fit failed its diagnostics, "
    "4 monitor found an alarm."
)


def _add(command: argparse.ArgumentParser, title: str, options: dict[str, Any]) -> None:
    group = command.add_argument_group(title)
    for name, settings in options.items():
        group.add_argument(flag_of(name), dest=name, **settings)


def parser() -> argparse.ArgumentParser:
    """The parser. An option that was not given is None, so the defaults are the API's own."""
    root = _Parser(
        prog="pybstan", description="Bayesian regression for bounded data.", epilog=_EXIT_CODES
    )
    root.add_argument("--version", action=_Version, nargs=0, help="print the version")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, usage: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=purpose, description=purpose, usage=f"%(prog)s {usage}", epilog=_EXIT_CODES
        )

    fit = command("fit", "Fit a model to a table.", "DATA FORMULA [FORMULA ...] [options]")
    fit.add_argument(
        "data",
        metavar="DATA",
        help="a CSV, TSV, Excel or Parquet file, or a folder of Parquet files",
    )
    fit.add_argument("formula", metavar="FORMULA", nargs="+", help='such as "y ~ x" "phi ~ x"')
    _add(fit, "model", _MODEL)
    _add(fit, "inference", _INFERENCE)
    _add(fit, "output", _FIT_OUTPUT)
    _add(fit, "reading the file (only where it is ambiguous)", _READING | _TYPES)

    def question(
        name: str, purpose: str, options: dict[str, Any], rows: str, column: str = ""
    ) -> None:
        """A subcommand that asks a saved fit about some rows, and writes a table."""
        optional = name != "monitor"
        usage = ["FIT", *["COLUMN"] * bool(column), "[DATA]" if optional else "DATA", "[options]"]
        own = command(name, purpose, " ".join(usage))
        own.add_argument("fit", metavar="FIT", help="a file from pybstan fit --out")
        if column:
            own.add_argument("column", metavar="COLUMN", help=column)
        own.add_argument("data", metavar="DATA", nargs="?" if optional else None, help=rows)
        _add(own, "the question", options | _GROUPS)
        _add(own, "output", _TABLE_OUTPUT)
        _add(own, "reading the file (only where it is ambiguous)", _READING)

    rows, pool = "rows (default: the fitted ones)", {"pool": _switch("pool all the rows")}
    asked = _QUANTITIES | pool | _POOLING | _PROB | _PAST
    question("predict", "Predict from a saved fit.", asked, rows)
    question(
        "effects",
        "How a column changes the mean, a probability or a quantile.",
        {"pairs": _switch("every pair of levels")} | _TAILS | _LEVELS | _POOLING | _PROB,
        rows,
        "a predictor, or a column of groups",
    )
    question(
        "window",
        "The settings at which the risk is small enough.",
        _TAILS | _RISK | _PAST,
        "the other predictors, if there are any",
        "the predictor to set",
    )
    question(
        "monitor", "Score new readings; exit with 4 on an alarm.", _RISK | _PAST, "the readings"
    )

    claim = command("hypothesis", "How probable statements are.", "FIT STATEMENT ... [options]")
    claim.add_argument("fit", metavar="FIT", help="a file from pybstan fit --out")
    claim.add_argument("statements", metavar="STATEMENT", nargs="+", help='such as "phi > 10"')
    _add(claim, "output", _PROB | _TABLE_OUTPUT)

    report = command(
        "report", "Write an HTML report on saved fits.", "FIT ... --out FILE [options]"
    )
    report.add_argument("fits", metavar="FIT", nargs="+", help="several are compared")
    page = {
        "out": _option("FILE", "the page", required=True),
        "title": _option("TEXT", "its title"),
    }
    _add(report, "output", page | _LIMITS | _POOL_BY)

    compare = command(
        "compare", "Rank saved fits of the same rows by LOO.", "FIT FIT ... [options]"
    )
    compare.add_argument("fits", metavar="FIT", nargs="+", help="files from pybstan fit --out")
    _add(compare, "output", {"out": _option("FILE", f"also write the table {_TABLE}"), **_JSON})

    export = command("export", "Write a saved fit's Stan program and data.", "FIT --out DIR")
    export.add_argument("fit", metavar="FIT", help="a file from pybstan fit --out")
    _add(export, "output", {"out": _option("DIR", "for model.stan and data.json", required=True)})

    setup = command("setup", "Make every program ready, compiling any that is not.", "")
    cmdstan = _switch("find or install CmdStan even if the programs came compiled")
    _add(setup, "options", {"cmdstan": cmdstan})
    return root


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """The options among `names` that were given."""
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}
