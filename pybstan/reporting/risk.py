"""The section on how the risk of passing the limits depends on the conditions."""

import numpy as np

from pybstan.analysis.overall import LEAST_DRAWS, Specification
from pybstan.analysis.readings import POPULATION, in_words
from pybstan.analysis.risk import capability, probability
from pybstan.plots.holding import held_text
from pybstan.reporting.content import Block, Section, Table, Text
from pybstan.reporting.study import Study
from pybstan.results.fitted import thinned
from pybstan.rounding import ppk_text, ppm_text


def by_conditions(study: Study, limits: Specification) -> Section:
    model, (lsl, usl), weight = study.model, limits, study.model.observations.weight
    few = thinned(study.idata, LEAST_DRAWS)
    per_row = probability(few, below=lsl, above=usl, groups="average", progress=study.progress)
    order = np.flatnonzero(weight > 0)
    order = order[np.argsort(per_row["probability"].to_numpy()[order], kind="stable")]
    middle = order[np.searchsorted(np.cumsum(weight[order]), weight.sum() / 2)]
    cases = {"Safest row": order[0], "Middle row": middle, "Riskiest row": order[-1]}
    new = model.table.iloc[list(cases.values())][model.needed(model.group_columns)]
    table = capability(
        study.idata, new, lsl=lsl, usl=usl, groups="average", past=False, progress=False
    )
    rows = [
        [
            f"{case}: {held_text(at, 4)}",
            "{} ({} to {})".format(*map(ppm_text, found[:3])),
            "{} ({} to {})".format(*map(ppk_text, found[3:6])),
        ]
        for case, at, found in zip(cases, new.to_dict("records"), table.to_numpy(), strict=True)
    ]
    remark = "Brackets hold 95% intervals."
    remark += f" {in_words(POPULATION)}" * bool(model.groupings)
    blocks: list[Block] = [
        Text("The risk if the process were held at the conditions of one of the fitted rows."),
        Table(["Conditions", "Parts per million out", "Ppk"], rows, numbers=False),
        Text(remark, quiet=True),
    ]
    return Section("Out-of-spec risk", blocks)
