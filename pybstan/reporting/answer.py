"""The answer that a report opens with: the capability, or else the effects, or y's distribution."""

from collections.abc import Iterator
from contextlib import suppress

import pandas as pd

from pybstan.analysis.explained import r_squared
from pybstan.analysis.overall import (
    Specification,
    affordable,
    basis_text,
    process_capability,
    sides_text,
)
from pybstan.analysis.pools import By, by_columns
from pybstan.analysis.prediction import predict
from pybstan.analysis.readings import in_words
from pybstan.errors import InputError
from pybstan.plots.holding import value_text
from pybstan.plots.intervals import average_effects
from pybstan.plots.specification import histogram
from pybstan.reporting.content import (
    Answer,
    Block,
    KeyFigure,
    Table,
    Text,
    counted,
    image,
    unless_refused,
)
from pybstan.reporting.study import Study
from pybstan.rounding import figure, ppk_text, ppm_text, share_text

MOST_LEVELS = 40
MOST_UNASKED_LEVELS = 12
MOST_EFFECTS = 60


def answer(study: Study, limits: Specification, by: By) -> Answer:
    if limits != (None, None):
        return _capability(study, limits, by)
    y, means = study.model.response, _means(study, by) if by_columns(by, study.fit, None) else []
    if study.model.predictors(grouping=False):
        return Answer(f"How {y} changes with each predictor", below=[*effect_blocks(study), *means])
    row = predict(affordable(study.idata), by=True, progress=study.progress)
    mean, lower, upper, low, high = (figure(x, _scale(row.iloc[0])) for x in row.iloc[0])
    figures = [
        KeyFigure(f"Mean of {y}", mean, f"95% interval: {lower} to {upper}"),
        KeyFigure("95% of new values", f"{low} to {high}", ""),
    ]
    basis = Text(basis_text(study.fit, row.attrs.get("groups", "")) + ".", quiet=True)
    return Answer(f"The mean of {y} is about {mean}.", figures, [basis], below=means)


def _scale(row: pd.Series) -> float:
    return float(10 * min(row["mean_upper"] - row["mean_lower"], row["upper"] - row["lower"]) / 4)


def _capability(study: Study, limits: Specification, by: By) -> Answer:
    found = process_capability(study.idata, limits, True, study.progress)
    row, y = found.table.iloc[0], study.model.response
    share, ppk = (
        [text(row[key + end]) for end in ("", "_lower", "_upper")]
        for key, text in (("ppm", share_text), ("ppk", ppk_text))
    )
    figures = [
        KeyFigure("Out of spec", share[0], f"95% interval: {share[1]} to {share[2]}"),
        KeyFigure("Ppk", ppk[0], f"95% interval: {ppk[1]} to {ppk[2]}"),
    ]
    words = (
        f"{basis_text(study.fit, found.reading)}, {ppm_text(row['ppm'])} in a million values are "
        f"expected out of spec. As recorded, {row['recorded_out']:,.12g} of "
        f"{counted(row['rows'], 'row')} were."
    )
    small_print = (
        "At a Ppk of 1, 99.865% of the values just stay inside the nearer limit; 1.33 is a common "
        "target. A value exactly on a limit is in spec. Risks far rarer than one in the number of "
        "rows rest on the model's tail, which the data cannot check."
    )
    if found.draws < study.fit.size:
        small_print += f" The figures use {found.draws:,} of the {study.fit.size:,} draws."
    alt = f"A histogram of {y} with the fitted density and the specification limits."
    picture = image(histogram(study.fit, limits), alt, "")
    by = _usual_breakdown(study) if by is None else by
    return Answer(
        f"Expect {share[0]} of {y} values to fall {sides_text(limits)}.",
        figures,
        [Text(words)],
        [picture],
        [
            *(_breakdown(study, limits, by) if by_columns(by, study.fit, None) else []),
            Text(small_print, quiet=True),
        ],
    )


def _usual_breakdown(study: Study) -> str | None:
    """The first factor, or else column of groups, that has few levels."""
    model = study.model
    table = model.table[model.observations.weight > 0]
    for name in dict.fromkeys([*model.predictors(grouping=False), *model.groupings]):
        is_factor = model.spec.types[name] in ("label", "flag") or model.fixed_levels(name)
        if (
            is_factor
            and model.table[name].nunique() == table[name].nunique() <= MOST_UNASKED_LEVELS
        ):
            return name
    return None


def _breakdown(study: Study, limits: Specification, by: By) -> list[Block]:
    found = process_capability(study.idata, limits, by, study.progress)
    shown, remark = found.shown(), "Brackets hold 95% intervals."
    if len(shown) > MOST_LEVELS:
        remark += f" These are the {MOST_LEVELS} riskiest of {len(shown):,}."
        shown = shown.iloc[(-found.table["ppm"].to_numpy()).argsort(kind="stable")[:MOST_LEVELS]]
    return _by_level(study, shown, found.reading, remark)


def _means(study: Study, by: By) -> list[Block]:
    table = predict(affordable(study.idata, by), by=by, progress=study.progress)
    rows = [[figure(x, _scale(row)) for x in row] for _, row in table[:MOST_LEVELS].iterrows()]
    shown = pd.DataFrame(
        [["{} ({} to {})".format(*row), "{} to {}".format(*row[3:])] for row in rows],
        table.index[:MOST_LEVELS],
        [f"Mean of {study.model.response}", "95% of new values"],
    )
    remark = "Brackets hold 95% intervals."
    remark += f" These are the first {len(shown)} of {len(table):,}." * (len(table) > len(shown))
    return _by_level(study, shown, table.attrs.get("groups", ""), remark)


def _by_level(study: Study, shown: pd.DataFrame, reading: str, remark: str) -> list[Block]:
    names = [str(name) for name in shown.index.names if name is not None]
    labels = [", ".join(map(value_text, x if isinstance(x, tuple) else [x])) for x in shown.index]
    rows = [[label, *row] for label, row in zip(labels, shown.to_numpy(), strict=True)]
    remark += " Each line is for the conditions of its own rows."
    remark += f" {in_words(reading)}"
    if absent := [name for name in names if name not in study.model.needed()]:
        remark += f" {absent[0]} is not in the model, so its levels differ only by the predictors."
    return [
        Table([", ".join(names), *shown.columns], rows, numbers=False),
        Text(remark, quiet=True),
    ]


def effect_blocks(study: Study) -> list[Block]:
    return unless_refused("Average effects", lambda: _effects(study))


def _effects(study: Study) -> Iterator[Block]:
    tables, remarks = average_effects(study.idata, None)
    table, y = pd.concat(tables), study.model.response
    yield Text(
        f"The change in the mean of {y}, in its own units"
        + ", by the priors alone" * study.model.spec.prior_only
        + ". These are associations in the data, and need not be causes."
    )
    rows = []
    for label, (*values, rise) in table[:MOST_EFFECTS].iterrows():
        effect, lower, upper = (figure(value, values[2] - values[1]) for value in values)
        chance = "under 1%" if rise < 0.01 else "over 99%" if rise > 0.99 else f"{rise:.0%}"
        rows.append([label, effect, f"{lower} to {upper}", chance])
    yield Table(["Predictor", "Change", "95% interval", "Chance of a rise"], rows)
    if len(table) > len(rows):
        remarks.append(f"These are the first {len(rows)} of {len(table):,}; pb.effects gives all.")
    with suppress(InputError):  # y may have no variance.
        share = r_squared(affordable(study.idata), groups="average", progress=False).iloc[0, 0]
        remarks.insert(0, f"The predictors explain about {share:.0%} of the variance of {y} (R²).")
    yield Text(" ".join(remarks), quiet=True)
