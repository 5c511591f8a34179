"""Fits as text for people."""

import math
import textwrap
from collections.abc import Iterable
from typing import Any

import pandas as pd

import pybstan as pb
from pybstan.cli.terminal import with_flags
from pybstan.many import Fits
from pybstan.many.keys import key_text
from pybstan.results.fitted import InferenceData, open_fit, record_of
from pybstan.rounding import figure

MOST_EFFECTS = 12
"""Past this many effects of one grouping, only the first few are shown."""
WIDTH = 100


def fit_text(idata: InferenceData, diagnosis: Any = None) -> str:
    """The model, its estimates, the priors in force and the verdict.

    Parameters
    ----------
    diagnosis
        The result of `diagnose`, if it is at hand.

    Examples
    --------
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> fit_text(idata).splitlines()[0]
    'Model:  food_share ~ log(income)'
    """
    record, found = record_of(idata), diagnosis or pb.diagnose(idata)
    spec, run = record.spec, record.run
    dropped = f" ({spec.dropped:,} with missing values dropped)" if spec.dropped else ""
    dropped += f" ({spec.forgotten:,} forgotten)" if spec.forgotten else ""
    if spec.weights:
        total = open_fit(idata).model.observations.weight.sum()
        dropped += f', which count as {total:,.12g} by the weights in "{spec.weights}"'
    table, hidden = _abbreviated(pb.summary(idata))
    verdict = "the fit passed its diagnostics." if found.ok else "this fit cannot be trusted."
    lines = [
        *_model_lines(idata),
        f"Rows:   {idata['observed_data'].sizes['row']:,}{dropped}",
        f"Method: {run.method}, {run.chains} chains of {run.draws:,} draws, seed {run.seed}",
        "",
        _estimates(table),
        *hidden,
        "lower and upper bound a 95% credible interval.",
        "",
        "Priors:",
        *(f"  {prior}" for prior in record.priors if not _is_effect(prior.label)),
        "",
        f"Verdict: {verdict}",
        *_bullets(found.problems),
        *(["Notes:", *_bullets(found.notes)] if found.notes else []),
    ]
    return "\n".join(lines)


def many_text(fits: Fits) -> str:
    """Each group's estimates, and which groups have no fit or a doubtful one."""
    lines = _model_lines(next(iter(fits.values()))) if fits else []
    dropped = fits.dropped + sum(fit.attrs["dropped_rows"] for fit in fits.values())
    lines += [
        f"Groups: {len(fits):,} fitted by {', '.join(fits.by)}, {len(fits.reused):,} of them in an "
        f"earlier run; seed {fits.seed}",
        *([f"Rows:   {dropped:,} with missing values dropped"] if dropped else []),
    ]
    for key, fit in fits.items():
        table, hidden = _abbreviated(pb.summary(fit))
        lines += ["", key_text(key), _estimates(table), *hidden]
    lines += ["", "lower and upper bound a 95% credible interval."] if fits else []
    doubts = {key: " ".join(map(with_flags, problems)) for key, problems in fits.problems.items()}
    for title, reasons in (("Not fitted", fits.failures), ("Not to be trusted", doubts)):
        if reasons:
            lines += [
                "",
                f"{title}:",
                *_bullets(f"{key_text(k)}: " + v for k, v in reasons.items()),
            ]
    passed, total = len(fits) - len(doubts), len(fits) + len(fits.failures)
    return "\n".join(
        [*lines, "", f"Verdict: {passed:,} of {total:,} groups passed the diagnostics."]
    )


def _model_lines(idata: InferenceData) -> list[str]:
    spec = record_of(idata).spec
    bounds = " and ".join(
        str(bound).removesuffix(".0") for bound in spec.bounds if bound is not None
    )
    lower, upper = (bound is not None for bound in spec.bounds)
    side = "between" if lower and upper else "above" if lower else "below"
    links = [f"{link} link for {name}" for name, link in spec.links.items()]
    about = [spec.family, *([f"{side} {bounds}"] if bounds else []), *links]
    about += ["priors only"] if spec.prior_only else []
    return [f"Model:  {'; '.join(spec.formulas)}", f"Family: {', '.join(about)}"]


def _is_effect(label: str) -> bool:
    return label.partition("[")[0].endswith("_effect")


def _abbreviated(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    names = table.index.to_series().str.partition("[")[0]
    many = names.map(_is_effect) & (names.map(names.value_counts()) > MOST_EFFECTS)
    hidden = many & (names.groupby(names).cumcount() >= MOST_EFFECTS // 2)
    counts = names[hidden].value_counts(sort=False)
    return table[~hidden], [
        f"... and {n:,} more of {name} (see --json)" for name, n in counts.items()
    ]


def _estimates(table: pd.DataFrame) -> str:
    shown = {
        name: list(map(figure, table[name], table["sd"]))
        for name in ("mean", "sd", "lower", "upper")
    }
    for name, digits in (("ess_bulk", 0), ("ess_tail", 0), ("r_hat", 3)):
        shown[name] = ["-" if math.isnan(x) else f"{x:.{digits}f}" for x in table[name]]
    with pd.option_context("display.max_colwidth", None):
        return str(pd.DataFrame(shown, table.index).to_string(col_space=8))


def _bullets(sentences: Iterable[str]) -> list[str]:
    return [
        textwrap.fill(
            with_flags(sentence),
            WIDTH,
            initial_indent="  - ",
            subsequent_indent="    ",
            break_on_hyphens=False,
            break_long_words=False,
        )
        for sentence in sentences
    ]
