"""Fits as text for people."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

import pybstan as pb
from pybstan.analysis.overall import Capability, Specification, sides_text
from pybstan.analysis.readings import in_words
from pybstan.cli.terminal import with_flags
from pybstan.many import Fits
from pybstan.many.keys import Key, key_text
from pybstan.results.fitted import InferenceData, open_fit, record_of
from pybstan.rounding import figure

WIDTH = 100


def fit_text(idata: InferenceData, diagnosis: Any = None, risk: Sequence[str] = ()) -> str:
    """The model, its estimates, the priors in force and the verdict.

    Parameters
    ----------
    diagnosis
        The result of `diagnose`, if it is at hand.
    risk
        Lines to show before the verdict.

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
    table, hidden = _without_effects(idata)
    verdict = "the fit passed its diagnostics." if found.ok else "this fit cannot be trusted."
    lines = [
        *_model_lines(idata),
        f"Rows:   {idata['observed_data'].sizes['row']:,}{dropped}",
        *([f"Step:   {idata.attrs['ar_step']}"] if "ar_step" in idata.attrs else []),
        f"Method: {run.method}, {run.chains} chains of {run.draws:,} draws, seed {run.seed}",
        "",
        _estimates(table),
        *hidden,
        "lower and upper bound a 95% credible interval.",
        "",
        "Priors:",
        *(f"  {prior}" for prior in record.priors),
        *risk,
        "",
        f"Verdict: {verdict}",
        *_bullets(found.problems),
        *(["Notes:", *_bullets(found.notes)] if found.notes else []),
    ]
    return "\n".join(lines)


def many_text(fits: Fits, risks: Mapping[Key, Sequence[str]]) -> str:
    """Each group's estimates, and which groups have no fit or a doubtful one."""
    lines = _model_lines(next(iter(fits.values()))) if fits else []
    dropped = fits.dropped + sum(fit.attrs["dropped_rows"] for fit in fits.values())
    lines += [
        f"Groups: {len(fits):,} fitted by {', '.join(fits.by)}, {len(fits.reused):,} of them in an "
        f"earlier run; seed {fits.seed}",
        *([f"Rows:   {dropped:,} with missing values dropped"] if dropped else []),
    ]
    for key, fit in fits.items():
        table, hidden = _without_effects(fit)
        lines += ["", key_text(key), _estimates(table), *hidden, *risks[key]]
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


def risk_lines(
    idata: InferenceData, limits: Specification, risks: Sequence[Capability]
) -> list[str]:
    """The overall capability and any pools', as a table each."""
    fit, lines = open_fit(idata), []
    for risk in risks:
        title = f"Risk of {fit.model.response} {sides_text(limits)}, with 95% intervals:"
        remark = in_words(risk.reading)
        remark += f" From {risk.draws:,} of the {fit.size:,} draws." * (risk.draws < fit.size)
        with pd.option_context("display.max_colwidth", None):
            lines += ["", *[title] * (risk is risks[0]), risk.shown().to_string()]
        lines += [remark.strip()] * bool(remark)
    return lines


def _without_effects(idata: InferenceData) -> tuple[pd.DataFrame, list[str]]:
    fit = open_fit(idata)
    count = sum(fit.draws[f"{term.prefix}_effect"][0].size for term in fit.group_terms)
    remark = f"The {count:,} effects of single groups are left out; --summary and --json have them."
    return pb.summary(idata, group_effects=False), [remark] * bool(count)


def _estimates(table: pd.DataFrame) -> str:
    shown = {
        name: list(map(figure, table[name], table["sd"], strict=True))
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
