"""The section on the risk of passing the specification limits."""

from numbers import Real
from typing import Any

import numpy as np

from pybstan.analysis.blocks import in_blocks, summarise
from pybstan.analysis.options import interval_ends
from pybstan.analysis.query import Query
from pybstan.analysis.risk import capability
from pybstan.arrays import Array, distinct
from pybstan.errors import InputError
from pybstan.plots.holding import held_text, inputs
from pybstan.reporting.content import Block, Section, Table, Text, counted, significant
from pybstan.reporting.study import Study

Limits = tuple[float | None, float | None]
TITLE = "Out-of-spec risk"
CELLS = 2 * 10**6
LEAST_DRAWS = 200


def checked_limits(lsl: Any, usl: Any) -> Limits:
    for name, limit in (("lsl", lsl), ("usl", usl)):
        if limit is not None and not (isinstance(limit, Real) and np.isfinite(float(limit))):
            raise InputError(f"{name} must be one finite number in y's units, not {limit!r:.80}.")
    if lsl is not None and usl is not None and lsl >= usl:
        raise InputError(f"lsl={lsl} must be smaller than usl={usl}. Swap them.")
    return None if lsl is None else float(lsl), None if usl is None else float(usl)


def risk(study: Study, limits: Limits) -> tuple[str, Section]:
    """The answer in a sentence, and the section."""
    if limits == (None, None):
        return "", Section(TITLE, [Text("No specification limit (lsl or usl) was given.")])
    model, (lsl, usl) = study.model, limits
    overall, per_row, draws = _shares_outside(study, limits)
    mean, lower, upper = summarise(overall, interval_ends(0.95))
    sides = [f"{word} {x:.12g}" for word, x in (("below", lsl), ("above", usl)) if x is not None]
    basis = "Under conditions like those in the data"
    basis += ", and by the priors alone" * model.spec.prior_only
    answer = (
        f"{basis}, {_share(mean)} of the values of "
        f"{model.response} are expected to fall {' or '.join(sides)} (95% interval: "
        f"{_share(lower)} to {_share(upper)})."
    )
    y, weight = model.observations.y, model.observations.weight
    seen = weight @ (
        (y < (-np.inf if lsl is None else lsl)) | (y > (np.inf if usl is None else usl))
    )

    order = np.flatnonzero(weight > 0)
    order = order[np.argsort(per_row[order], kind="stable")]
    middle = order[np.searchsorted(np.cumsum(weight[order]), weight.sum() / 2)]
    cases = {"Safest row": order[0], "Middle row": middle, "Riskiest row": order[-1]}
    cases = cases if inputs(model) else {"Every row": middle}
    new = model.table.iloc[list(cases.values())]
    table = capability(study.idata, new, lsl=lsl, usl=usl, progress=False)
    rows = []
    for case, (_, at), (_, found) in zip(cases, new.iterrows(), table.iterrows(), strict=True):
        where = held_text(at[inputs(model)].to_dict(), 4)
        ppm, ppk = ("{} ({} to {})".format(*map(significant, x)) for x in (found[:3], found[3:]))
        rows.append([f"{case}: {where}" if where else case, ppm, ppk])
    small_print = (
        "Brackets hold 95% intervals. A value exactly on a limit is in specification. Risks far "
        "rarer than one in the number of rows rest on the family's tail, which the data cannot "
        "check."
    )
    if draws < study.fit.size:
        small_print += f" The overall share uses {draws:,} of the {study.fit.size:,} draws."
    blocks: list[Block] = [
        Text(f"{answer} As recorded, {seen:,.12g} of {counted(weight.sum(), 'row')} did."),
        Table(["Conditions", "Parts per million out", "Ppk"], rows, numbers=False),
        Text(small_print, quiet=True),
    ]
    return answer, Section(TITLE, blocks)


def _shares_outside(study: Study, limits: Limits) -> tuple[Array, Array, int]:
    """The chance of passing a limit: per draw over all rows, per row over draws; and how many."""
    rows, weight, (lsl, usl) = study.fit.rows(), study.model.observations.weight, limits
    first, kind = distinct(Query(study.fit, rows).keys, len(rows))
    query = Query(study.fit.thinned(max(LEAST_DRAWS, CELLS // len(first))), rows)
    share = np.bincount(kind, weight) / weight.sum()

    def work(part: Array) -> Array:
        dist = query.fit.distribution(rows, part)
        outside = (0 if lsl is None else dist.prob_below(lsl)) + (
            0 if usl is None else dist.sf(usl)
        )
        return np.broadcast_to(outside, (query.fit.size, len(part)))

    overall, per_row = np.zeros(query.fit.size), np.zeros(len(first))
    for part, outside in in_blocks(work, first, query.step, "risk", study.progress):
        overall += outside @ share[kind[part]]
        per_row[kind[part]] = outside.mean(axis=0)
    return overall, per_row[kind], query.fit.size


def _share(value: Any) -> str:
    if value >= 1e-4 or value == 0:
        return f"{significant(100 * value)}%"
    return f"{significant(1e6 * value)} per million" if value >= 1e-9 else "under 0.001 per million"
