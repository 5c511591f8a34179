"""The verdict on one fit or on several, with the sections in their order."""

from collections.abc import Mapping

import pandas as pd

from pybstan.analysis.comparison import comparable, ranking
from pybstan.analysis.misfit import LEAST_ROWS
from pybstan.errors import InputError, listing
from pybstan.reporting import checks, model, results
from pybstan.reporting.content import Block, Chapter, Finding, Grade, Section, Table, Text
from pybstan.reporting.risk import Limits, risk
from pybstan.reporting.study import Study

MOST_IN_FULL = 4
COMPUTATION, SUITABILITY = "Is the computation sound?", "Does the model suit the data?"
PRIORS = "Do the data decide the estimates?"


def verdict(study: Study) -> tuple[Grade, str, list[Finding]]:
    """The grade, the headline, and the answers to the two questions behind them."""
    found, prior_only = study.diagnosis, study.model.spec.prior_only
    if found.ok:
        computation = Finding(COMPUTATION, "good", "Yes. The draws passed every check.")
    else:
        answer = "No. The numbers below may be wrong until this is put right."
        computation = Finding(COMPUTATION, "bad", answer, found.problems)
    misfits = [note for note in found.notes if note not in found.prior_notes]
    grade: Grade = "caution"
    if prior_only:
        headline = "This fit shows the priors alone: it has not seen the data."
        answer = "Not checked."
    elif misfits:
        headline = "The computation is sound, but the model may not suit the data."
        answer = "Perhaps not. Look into this before you act on the numbers."
    elif not found.ok:
        headline, answer = "", "No sign of misfit, but that rests on a computation that failed."
    elif study.model.observations.weight.sum() < LEAST_ROWS:
        headline = "The computation is sound, but there are too few rows to check the model."
        answer = f"Unknown. Under {LEAST_ROWS} rows cannot show a wrong shape."
    else:
        grade, headline = "good", "This fit passed its checks."
        answer = "The checks found no wrong shape, pile-up or dependence between neighbouring rows."
    findings = [computation, Finding(SUITABILITY, grade, answer, misfits)]
    if found.prior_notes:
        answer = "Not all of them. A prior has a large say."
        findings.append(Finding(PRIORS, "caution", answer, found.prior_notes))
        if grade == "good":
            grade, headline = "caution", "The computation is sound, but a prior shapes the answer."
    if not found.ok:
        return "bad", "Do not rely on this fit: the computation failed its checks.", findings
    return grade, headline, findings


def fit_chapter(name: str, study: Study, limits: Limits) -> Chapter:
    answer, out_of_spec = risk(study, limits)
    sections = [
        model.described(study),
        results.curves(study),
        results.estimates(study),
        checks.predictive(study),
        checks.residuals(study),
        checks.influence(study),
        checks.sampler(study),
        out_of_spec,
        model.reproduced(study),
        model.appendix(study),
    ]
    return Chapter(name, *verdict(study), sections, answer)


def comparison_chapters(studies: Mapping[str, Study], limits: Limits) -> list[Chapter]:
    """The comparison, and then the best fits in full."""
    verdicts = {name: verdict(study) for name, study in studies.items()}
    blocks: list[Block]
    grade: Grade
    try:
        fits = comparable({name: study.idata for name, study in studies.items()})
    except InputError as error:
        order, grade, headline = list(studies), "caution", "These fits cannot be ranked."
        blocks = [Text(str(error))]
    else:
        table = ranking(fits, {name: study.loo[0] for name, study in studies.items()})
        order = list(table.index)
        grade, headline = _winner(table, studies, verdicts[order[0]][0])
        blocks = _ranking_blocks(table, studies)
    if len(order) > MOST_IN_FULL:
        blocks.append(Text(f"Only the first {MOST_IN_FULL} fits are shown in full.", quiet=True))
    findings = []
    for name in order:
        own, words, answers = verdicts[name]
        findings.append(Finding(str(name), own, words, [r for a in answers for r in a.reasons]))
    return [
        Chapter("", grade, headline, findings, [Section("Comparison", blocks)]),
        *(fit_chapter(str(name), studies[name], limits) for name in order[:MOST_IN_FULL]),
    ]


def _winner(table: pd.DataFrame, studies: Mapping[str, Study], grade: Grade) -> tuple[Grade, str]:
    best, rest = table.index[0], table.iloc[1:]
    if failed := [f"“{name}”" for name in table.index if not studies[name].diagnosis.ok]:
        return "bad" if grade == "bad" else "caution", (
            f"“{best}” scores best, but the ranking is unsure: the computation of "
            f"{listing(failed)} failed its checks."
        )
    close = rest.index[(rest["elpd_diff"] < 4) | (rest["elpd_diff"] < 2 * rest["dse"])]
    headline = f"“{best}” predicts clearly best."
    if len(close):
        rivals = listing([f"“{name}”" for name in close])
        headline = f"“{best}” scores best, but the data do not tell it apart from {rivals}."
    return grade, headline + " Read its cautions below." * (grade != "good")


def _ranking_blocks(table: pd.DataFrame, studies: Mapping[str, Study]) -> list[Block]:
    rows = [
        [
            str(name),
            f"{row['elpd']:,.1f}",
            f"{row['elpd_diff']:,.1f} ± {row['dse']:,.1f}" if row["rank"] else "best",
            f"{row['weight']:.0%}",
            f"{int((studies[name].loo[0].pareto_k > studies[name].loo[0].good_k).sum()):,}",
        ]
        for name, row in table.iterrows()
    ]
    models = [
        [str(name), studies[name].model.spec.family, "; ".join(studies[name].model.spec.formulas)]
        for name in table.index
    ]
    draws = min(study.loo[0].n_samples for study in studies.values())
    fewer = any(study.loo[0].n_samples < study.fit.size for study in studies.values())
    return [
        Text(
            "Each fit is scored by how well it predicts a row that it has not seen. A higher "
            "score (elpd) is better. A gap counts as clear when it is over 4 and over twice its "
            "standard error. The weight is the fit's part in the best blend of them all."
        ),
        Table(["Fit", "Score", "Behind by", "Weight", "Unreliable rows"], rows),
        Table(["Fit", "Family", "Formulas"], models, numbers=False),
        *([Text(f"To save time, the scores use as few as {draws:,} draws.", quiet=True)] * fewer),
    ]
