"""The sections that say what was fitted, and how to fit it again."""

from typing import Any

import numpy as np

from pybstan.analysis import estimates
from pybstan.errors import listing
from pybstan.reporting.content import Block, Code, Section, Table, Text, counted, unless_refused
from pybstan.reporting.study import Study
from pybstan.results.record import Record
from pybstan.stan.export import equations, exported
from pybstan.table.censoring import censoring_columns, censoring_ends, stored_columns

MOST_PRIORS = 40


def described(study: Study) -> Section:
    model, priors = study.model, estimates.priors(study.idata)
    spec, rows = model.spec, model.observations
    lower, upper = (f"{b:.12g}" if isinstance(b, float) else b for b in spec.bounds)
    sides = [f"{word} {bound}" for word, bound in (("from", lower), ("up to", upper)) if bound]
    count = [f"{len(model.table):,}"]
    if spec.weights:
        count.append(f"counting as {rows.weight.sum():,.12g} by the weights in {spec.weights}")
    if spec.dropped:
        count.append(f"{spec.dropped:,} more were dropped for missing values")
    if model.discount is not None:
        count.append("older rows count less, since they are being forgotten")
    if spec.forgotten:
        count.append(f"{spec.forgotten:,} are forgotten")
    step = (
        f"to the steps in {spec.resolution}"
        if isinstance(spec.resolution, str)
        else f"to {spec.resolution}"
    )
    left, right = np.isinf(rows.low).sum(), np.isinf(rows.high).sum()
    censored = f"{left:,} on the left and {right:,} on the right"
    if isinstance(spec.censored, tuple):
        low, high = censoring_ends(spec.censored, model.table, model.response)
        censored += f"; {(np.isfinite(high - low) & (low < high)).sum():,} between two ends"
    facts = {
        "Formulas": "; ".join(spec.formulas),
        "Family": spec.family + (f", {spec.components} components" if spec.components else ""),
        "Range": " ".join([model.response, *sides]) if sides else "",
        "Links": ", ".join(
            f"{model.links[name].name} for {name}"
            for name in model.formulas
            if not model.family.parameter(name).form
        ),
        "Rows": "; ".join(count),
        "Censored": spec.censored and censored,
        "Rounded": spec.resolution and step,
    }
    blocks: list[Block] = [
        Table([], [[name, fact] for name, fact in facts.items() if fact], numbers=False),
        Code("\n".join(equations(model))),
        Table(["Quantity", "Prior", "Source"], priors[:MOST_PRIORS].to_numpy().tolist(), False),
    ]
    if len(priors) > MOST_PRIORS:
        more = f"These are the first {MOST_PRIORS} of {len(priors):,}; pb.priors lists them all."
        blocks.append(Text(more, quiet=True))
    if any(p.factor for p in study.fit.record.priors):
        moving = (
            "A scale that names another parameter grows with it, as the effects do, so that the "
            "prior favours no value of that parameter."
        )
        blocks.append(Text(moving, quiet=True))
    return Section("Model and priors", blocks)


def reproduced(study: Study) -> Section:
    model, run = study.model, study.fit.record.run
    stored = stored_columns(model.spec.censored, model.response)
    columns = [name for name in model.table.columns if name not in stored]
    columns = list(dict.fromkeys([*columns, *censoring_columns(model.spec.censored)]))
    table = (
        f"Here data is the table of {counted(model.rows_seen + model.spec.dropped, 'row')} with "
        f"the columns {listing(columns, 30)}."
    )
    if run.updates:
        outcome = (
            f"This fit had {counted(run.updates, 'update')} with more rows after its first call. "
            "To get the same draws, repeat that call and those updates. The call above on all the "
            "rows gives other draws, sets its default priors from all of them, and forgets none."
        )
    else:
        outcome = f"The seed, {run.seed}, gives the same draws with the same versions and machine."
    versions = ", ".join(f"{name} {version}" for name, version in run.versions.items())
    blocks: list[Block] = [
        Code(fit_call(study.fit.record)),
        Text(f"{table} {outcome}"),
        Text(f"Fitted with {versions}.", quiet=True),
    ]
    return Section("How to reproduce it", blocks)


def program(study: Study) -> Section:
    about = Text("This is the model that was fitted. pybstan export writes it with its data.")
    blocks = unless_refused("The program", lambda: [about, Code(exported(study.fit)[0])])
    return Section("The Stan program", blocks)


def fit_call(record: Record) -> str:
    """Python that makes the fit from a table named `data`."""
    spec, run = record.spec, record.run
    optional: dict[str, Any] = {
        "components": spec.components,
        "bounds": spec.bounds,
        "links": spec.links,
        "priors": spec.priors,
        "weights": spec.weights,
        "censored": spec.censored,
        "resolution": spec.resolution,
        "missing": spec.missing != "raise" and spec.missing,
        "prior_only": spec.prior_only,
    }
    options = {"family": spec.family} | {name: value for name, value in optional.items() if value}
    options |= {"method": run.method, "draws": run.draws, "chains": run.chains, "seed": run.seed}
    formulas = list(spec.formulas) if len(spec.formulas) > 1 else spec.formulas[0]
    arguments = [
        repr(formulas),
        "data",
        *(f"{k}={v!r}" for k, v in (options | run.options).items()),
    ]
    return (
        "import pybstan as pb\n\nidata = pb.fit(\n"
        + "".join(f"    {a},\n" for a in arguments)
        + ")"
    )
