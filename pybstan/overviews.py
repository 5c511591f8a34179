"""`overview`: a fit's model, estimates and verdict, as text and for a notebook."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from html import escape

import pandas as pd

from pybstan.analysis.diagnosis import Diagnosis, diagnose
from pybstan.analysis.estimates import as_figures, estimates_html, summary
from pybstan.analysis.options import known_options
from pybstan.notebook import html_list, without_maths
from pybstan.results.fitted import InferenceData, open_fit, record_of

WIDTH = 100
INTERVALS = "lower and upper bound a 95% credible interval."


@dataclass(frozen=True, repr=False, eq=False)
class Overview:
    """The result of `overview`. Print it, or end a notebook's cell with it.

    Attributes
    ----------
    facts
        The formulas, family, rows and method, by title.
    estimates
        `summary` without the effects of single groups.
    remarks
        How to read the estimates, and what they leave out.
    priors
        The priors in force.
    diagnosis
        The result of `diagnose`.
    """

    facts: dict[str, str]
    estimates: pd.DataFrame
    remarks: list[str]
    priors: list[str]
    diagnosis: Diagnosis

    def __repr__(self) -> str:
        return overview_text(self)

    def _repr_html_(self) -> str:
        facts = "<br>".join(f"<b>{title}:</b> {escape(x)}" for title, x in self.facts.items())
        return without_maths(
            f"<p>{facts}</p>{estimates_html(self.estimates)}"
            f"<p><small>{' '.join(self.remarks)}</small></p>"
            f"{html_list('Priors', self.priors)}{self.diagnosis._repr_html_()}"
        )


@known_options
def overview(idata: InferenceData, *, progress: bool = True) -> Overview:
    """A fit's formulas, estimates, priors and verdict, to print or to show in a notebook.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> str(pb.overview(idata)).splitlines()[0]
    'Model:  food_share ~ log(income)'
    """
    return overview_of(idata, diagnose(idata, progress=progress), "pb.summary has")


def overview_of(idata: InferenceData, diagnosis: Diagnosis, elsewhere: str) -> Overview:
    record = record_of(idata)
    spec, run = record.spec, record.run
    model = open_fit(idata).model
    rows = f"{model.fitted_rows:,}"
    rows += f" (the fit holds a sample of {len(model.table):,})" if spec.unstored else ""
    rows += f" ({spec.dropped:,} with missing values dropped)" if spec.dropped else ""
    rows += f" ({spec.forgotten:,} forgotten)" if spec.forgotten else ""
    if spec.weights:
        total = model.observations.weight.sum() + spec.unstored_weight
        rows += f', which count as {total:,.12g} by the weights in "{spec.weights}"'
    facts = model_facts(idata) | {"Rows": rows}
    facts |= {"Step": idata.attrs["ar_step"]} if "ar_step" in idata.attrs else {}
    facts["Method"] = f"{run.method}, {run.chains} chains of {run.draws:,} draws, seed {run.seed}"
    table, remarks = main_estimates(idata, elsewhere)
    return Overview(facts, table, [*remarks, INTERVALS], list(map(str, record.priors)), diagnosis)


def overview_text(
    shown: Overview, more: Sequence[str] = (), spell: Callable[[str], str] = str
) -> str:
    """With `more` lines before the verdict, whose sentences `spell` may rewrite."""
    found = shown.diagnosis
    verdict = "the fit passed its diagnostics." if found.ok else "this fit cannot be trusted."
    lines = [
        *fact_lines(shown.facts),
        "",
        estimates_text(shown.estimates),
        *shown.remarks,
        "",
        "Priors:",
        *(f"  {prior}" for prior in shown.priors),
        *more,
        "",
        f"Verdict: {verdict}",
        *bullets(map(spell, found.problems)),
        *(["Notes:", *bullets(map(spell, found.notes))] if found.notes else []),
    ]
    return "\n".join(lines)


def model_facts(idata: InferenceData) -> dict[str, str]:
    spec = record_of(idata).spec
    bounds = " and ".join(
        str(bound).removesuffix(".0") for bound in spec.bounds if bound is not None
    )
    lower, upper = (bound is not None for bound in spec.bounds)
    side = "between" if lower and upper else "above" if lower else "below"
    links = [f"{link} link for {name}" for name, link in spec.links.items()]
    about = [spec.family, *([f"{side} {bounds}"] if bounds else []), *links]
    about += ["priors only"] if spec.prior_only else []
    return {"Model": "; ".join(spec.formulas), "Family": ", ".join(about)}


def fact_lines(facts: dict[str, str]) -> list[str]:
    return [f"{title + ':':8}{fact}" for title, fact in facts.items()]


def main_estimates(idata: InferenceData, elsewhere: str) -> tuple[pd.DataFrame, list[str]]:
    """The summary without single groups' effects, and a remark on where those are."""
    fit = open_fit(idata)
    count = sum(fit.draws[f"{term.prefix}_effect"][0].size for term in fit.group_terms)
    remark = f"The {count:,} effects of single groups are left out; {elsewhere} them."
    return summary(idata, group_effects=False).drop(columns="mcse"), [remark] * bool(count)


def estimates_text(table: pd.DataFrame) -> str:
    with pd.option_context("display.max_colwidth", None):
        return str(as_figures(table).to_string(col_space=8))


def bullets(sentences: Iterable[str]) -> list[str]:
    return [
        textwrap.fill(
            sentence,
            WIDTH,
            initial_indent="  - ",
            subsequent_indent="    ",
            break_on_hyphens=False,
            break_long_words=False,
        )
        for sentence in sentences
    ]
