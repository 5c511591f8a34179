"""Fits as text for people."""

from collections.abc import Mapping, Sequence

import pandas as pd

from pybstan.analysis.diagnosis import Diagnosis
from pybstan.analysis.overall import Capability, Specification, sides_text
from pybstan.analysis.readings import in_words
from pybstan.cli.terminal import with_flags
from pybstan.many import Fits
from pybstan.many.keys import Key, key_text
from pybstan.overviews import (
    INTERVALS,
    bullets,
    estimates_text,
    fact_lines,
    main_estimates,
    model_facts,
    overview_of,
    overview_text,
)
from pybstan.results.fitted import InferenceData, open_fit

ELSEWHERE = "--summary and --json have"


def fit_text(idata: InferenceData, diagnosis: Diagnosis, risk: Sequence[str] = ()) -> str:
    """The overview in the command's words, with the lines of `risk` before its verdict."""
    return overview_text(overview_of(idata, diagnosis, ELSEWHERE), risk, with_flags)


def many_text(fits: Fits, risks: Mapping[Key, Sequence[str]]) -> str:
    """Each group's estimates, and which groups have no fit or a doubtful one."""
    lines = fact_lines(model_facts(next(iter(fits.values())))) if fits else []
    dropped = fits.dropped + sum(fit.attrs["dropped_rows"] for fit in fits.values())
    lines += [
        f"Groups: {len(fits):,} fitted by {', '.join(fits.by)}, {len(fits.reused):,} of them in an "
        f"earlier run; seed {fits.seed}",
        *([f"Rows:   {dropped:,} with missing values dropped"] if dropped else []),
    ]
    for key, fit in fits.items():
        table, hidden = main_estimates(fit, ELSEWHERE)
        lines += ["", key_text(key), estimates_text(table), *hidden, *risks[key]]
    lines += ["", INTERVALS] if fits else []
    doubts = {key: " ".join(map(with_flags, problems)) for key, problems in fits.problems.items()}
    for title, reasons in (("Not fitted", fits.failures), ("Not to be trusted", doubts)):
        if reasons:
            lines += [
                "",
                f"{title}:",
                *bullets(with_flags(f"{key_text(k)}: " + v) for k, v in reasons.items()),
            ]
    passed, total = len(fits) - len(doubts), len(fits) + len(fits.failures)
    return "\n".join(
        [*lines, "", f"Verdict: {passed:,} of {total:,} groups passed the diagnostics."]
    )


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
