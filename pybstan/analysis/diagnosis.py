"""One verdict on a fit: whether the computation worked, and whether the model suits the data."""

import textwrap
from dataclasses import dataclass, field

from pybstan.analysis.misfit import misfit_notes
from pybstan.analysis.options import known_options
from pybstan.analysis.prior_checks import prior_notes
from pybstan.errors import advice
from pybstan.model.posterior import SAMPLE_DIMS
from pybstan.notebook import html_list, without_maths
from pybstan.results.convergence import assess
from pybstan.results.fitted import InferenceData, group_of, open_fit
from pybstan.table.response import weight_notes


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The result of `diagnose`.

    Attributes
    ----------
    ok
        Whether there are no problems. Notes do not count.
    problems
        Reasons not to trust the computation.
    notes
        Signs that the model may not suit the data, and facts to know about the fit.
    checks
        Those that apply of `max_r_hat`, `min_ess`, `max_mc_error` (a share of the posterior sd),
        `divergences`, `tree_depth_hits`, `min_bfmi`, `k_hat` and `acceptance_rate`.
    prior_notes
        Those of the notes that say where a prior, and not the data, decides a parameter.
    """

    ok: bool
    problems: list[str]
    notes: list[str]
    checks: dict[str, float]
    prior_notes: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        lines = [self._verdict, *textwrap.wrap(self._figures, 100)]
        for title, sentences in (("Problems:", self.problems), ("Notes:", self.notes)):
            lines += [title] if sentences else []
            for sentence in sentences:
                lines += textwrap.wrap(sentence, 100, initial_indent="- ", subsequent_indent="  ")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        colour = "#0072B2" if self.ok and not self.notes else "#E69F00" if self.ok else "#D55E00"
        return without_maths(
            f'<div style="border-left: 4px solid {colour}; padding-left: 0.8em">'
            f"<p><b>{self._verdict}</b><br><small>{self._figures}</small></p>"
            f"{html_list('Problems', self.problems)}{html_list('Notes', self.notes)}</div>"
        )

    @property
    def _verdict(self) -> str:
        return "The computation passed its checks." if self.ok else "Do not trust this fit."

    @property
    def _figures(self) -> str:
        return ", ".join(f"{name}={_figure(value)}" for name, value in self.checks.items())


def _figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 or isinstance(value, int) else f"{value:.3f}"


@known_options
def diagnose(idata: InferenceData, *, progress: bool = True) -> Diagnosis:
    """Check the draws that the fit holds, and its residuals.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> pb.diagnose(idata).ok
    True
    """
    fit, stats = open_fit(idata), group_of(idata, "sample_stats")
    stats = stats.expand_dims([dim for dim in SAMPLE_DIMS if dim not in stats.dims])
    groups, spec = {"posterior": fit.posterior, "sample_stats": stats}, fit.model.spec
    verdict = assess(fit.model, groups, fit.record.run.details)
    about_priors = [] if spec.prior_only else prior_notes(fit)
    if spec.prior_only:
        notes = ["The fit is prior-only: its draws show the priors, and have not seen y."]
    else:
        notes = misfit_notes(fit, progress) + about_priors
    notes += weight_notes(spec.weights, fit.model.observations.weight, spec.unstored)
    if spec.unstored:
        notes.append(
            f"The estimates are from all {fit.model.fitted_rows:,} rows. The checks of the model "
            f"read only the sample of {len(fit.model.table):,} that the fit holds."
        )
    if spec.dropped:
        given = spec.dropped + fit.model.rows_seen
        notes.append(
            advice("{missing:drop} dropped ") + f"{spec.dropped:,} of {given:,} "
            "rows. If values are missing for a reason tied to y, the estimates are biased."
        )
    return Diagnosis(not verdict.problems, verdict.problems, notes, verdict.checks, about_priors)
