"""The sections with what the fit found: its curves and estimates."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from pybstan import plots
from pybstan.analysis.estimates import summary
from pybstan.analysis.overall import Specification
from pybstan.plots.subsets import is_group_effect
from pybstan.reporting.content import Block, Section, Table, Text, image, unless_refused
from pybstan.reporting.study import Study
from pybstan.rounding import figure

MOST_CURVES = 4
MOST_ESTIMATES = 60
MOST_GROUP_EFFECTS = 12


def curves(study: Study, limits: Specification) -> Section:
    lsl, usl = limits
    columns, y = study.model.needed(), study.model.response
    if not columns:
        alt = f"A histogram of {y} with the fitted density."
        blocks: list[Block] = [
            image(plots.fit(study.idata), alt, "The data and the fitted density.")
        ]
        if study.model.spec.bounds[1] is None:
            alt = f"Return levels of {y} against the return period, with the ranked data."
            caption = "The value that is exceeded once in so many rows."
            blocks.append(image(plots.return_levels(study.idata), alt, caption))
        return Section("Fitted distribution", blocks)

    def curve(x: str) -> Iterator[Block]:
        alt = f"{y} against {x}: the data, the fitted mean and bands around it."
        yield image(plots.fit(study.idata, x, lsl=lsl, usl=usl), alt, f"{y} against {x}.")

    blocks = [
        Text(
            "The line is the mean that the model expects, and the dark band shows how well that "
            "mean is known. The pale band should hold 95 in 100 new values."
        )
    ]
    for x in columns[:MOST_CURVES]:
        blocks += unless_refused(f"The curve against {x}", partial(curve, x))
    if len(columns) > MOST_CURVES:
        more = f"These are {MOST_CURVES} of {len(columns):,} columns; pb.plots.fit draws any."
        blocks.append(Text(more, quiet=True))
    return Section("Fitted curve", blocks)


def forecast(study: Study) -> Section:
    y = study.model.response
    words = (
        "Neighbouring rows are alike, so the next ones depend on the latest. The forecast widens "
        "to the long-run range, which the other figures on this page describe."
    )

    def picture() -> Iterator[Block]:
        alt = f"The latest values of {y} in time, and the forecast with its bands."
        yield image(plots.forecast(study.idata), alt, f"The forecast of {y}.")

    return Section("Forecast", [Text(words), *unless_refused("The forecast", picture)])


def estimates(study: Study) -> Section:
    blocks = list(_parameters(study))
    blocks += unless_refused("The posterior", lambda: _posterior(study))
    return Section("Estimates", blocks)


def _parameters(study: Study) -> Iterator[Block]:
    table = summary(study.idata)
    of_group = table.index.map(is_group_effect).to_numpy(bool)
    shown = (table[~of_group] if of_group.sum() > MOST_GROUP_EFFECTS else table)[:MOST_ESTIMATES]
    rows = []
    for label, row in shown.iterrows():
        mean, sd, lower, upper = (
            figure(row[name], row["sd"]) for name in ("mean", "sd", "lower", "upper")
        )
        ess, r_hat = min(row["ess_bulk"], row["ess_tail"]), row["r_hat"]
        mixing = [
            "–" if np.isnan(ess) else f"{ess:,.0f}",
            "–" if np.isnan(r_hat) else f"{r_hat:.3f}",
        ]
        rows.append([label, mean, f"{lower} to {upper}" if row["sd"] else "fixed", sd, *mixing])
    yield Text("The model's parameters. Coefficients are on the scale of their link.")
    yield Table(["Parameter", "Mean", "95% interval", "SD", "ESS", "R-hat"], rows)
    if len(shown) < len(table):
        yield Text(
            f"These are {len(shown)} of {len(table):,}; pb.summary lists them all.", quiet=True
        )


def _posterior(study: Study) -> Iterator[Block]:
    yield image(
        plots.prior_posterior(study.idata),
        "A histogram of each parameter's draws, with its prior's density.",
        "Where the prior is low and flat under the histogram, the data decided the value.",
    )
    if grouped := [name for name in study.fit.draws if is_group_effect(name)]:
        yield image(
            plots.coefficients(study.idata, grouped),
            "Each group's effect with its interval.",
            "How far each group lies from the typical one, on the link's scale.",
        )
