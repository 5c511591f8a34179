"""The verdict on one fit or on several, with the sections in their order."""

from collections.abc import Mapping

import pandas as pd

from pybstan.analysis.comparison import comparable, ranking
from pybstan.analysis.misfit import LEAST_ROWS
from pybstan.analysis.overall import Specification
from pybstan.analysis.pools import By
from pybstan.errors import InputError, listing
from pybstan.reporting import checks, model, results
from pybstan.reporting.answer import answer, effect_blocks
from pybstan.reporting.checks import ONE_STEP
from pybstan.reporting.content import Block, Chapter, Finding, Grade, Section, Table, Text
from pybstan.reporting.risk import by_conditions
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
        reply = "No. The numbers below may be wrong until this is put right."
        computation = Finding(COMPUTATION, "bad", reply, found.problems)
    misfits = [note for note in found.notes if note not in found.prior_notes]
    grade: Grade = "caution"
    if prior_only:
        headline = "This fit shows the priors alone: it has not seen the data."
        reply = "Not checked."
    elif misfits:
        headline = "The computation is sound, but the model may not suit the data."
        reply = "Perhaps not. Look into this before you act on the numbers."
    elif not found.ok:
        headline, reply = "", "No sign of misfit, but that rests on a computation that failed."
    elif study.model.observations.weight.sum() < LEAST_ROWS:
        headline = "The computation is sound, but there are too few rows to check the model."
        reply = f"Unknown. Under {LEAST_ROWS} rows cannot show a wrong shape."
    else:
        grade, headline = "good", "The model passed its checks. That is no verdict on the process."
        reply = "The checks found no wrong shape, pile-up or dependence between neighbouring rows."
    findings = [computation, Finding(SUITABILITY, grade, reply, misfits)]
    if found.prior_notes:
        reply = "Not all of them. A prior has a large say."
        findings.append(Finding(PRIORS, "caution", reply, found.prior_notes))
        if grade == "good":
            grade, headline = "caution", "The computation is sound, but a prior shapes the answer."
    if not found.ok:
        return "bad", "Do not rely on this fit: the computation failed its checks.", findings
    return grade, headline, findings


def fit_chapter(name: str, study: Study, limits: Specification, by: By) -> Chapter:
    opening, sections = answer(study, limits, by), []
    if limits != (None, None) and study.model.needed(study.model.group_columns):
        sections.append(by_conditions(study, limits))
    if limits != (None, None) and study.model.predictors(grouping=False):
        sections.append(Section("Effects", effect_blocks(study)))
    sections += [
        results.curves(study, limits),
        *([results.forecast(study)] if study.model.dependence else []),
        checks.predictive(study),
        checks.residuals(study),
        checks.influence(study),
    ]
    appendix = [
        model.described(study),
        results.estimates(study),
        checks.sampler(study),
        model.reproduced(study),
        model.program(study),
    ]
    return Chapter(name, *verdict(study), sections, opening, appendix)


def comparison_chapters(
    studies: Mapping[str, Study], limits: Specification, by: By
) -> list[Chapter]:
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
    full = [fit_chapter(str(name), studies[name], limits, by) for name in order[:MOST_IN_FULL]]
    if limits != (None, None) and full[0].answer is not None and full[0].grade != "bad":
        blocks.insert(0, Text(f"By the fit “{order[0]}”: {full[0].answer.headline}"))
    return [Chapter("", grade, headline, findings, [Section("Comparison", blocks)]), *full]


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
        *([Text(ONE_STEP)] * any(study.model.dependence for study in studies.values())),
        Table(["Fit", "Score", "Behind by", "Weight", "Unreliable rows"], rows),
        Table(["Fit", "Family", "Formulas"], models, numbers=False),
        *([Text(f"To save time, the scores use as few as {draws:,} draws.", quiet=True)] * fewer),
    ]
