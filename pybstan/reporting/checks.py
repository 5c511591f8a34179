"""The sections that check the model and the computation."""

from collections.abc import Iterator

import numpy as np

from pybstan import plots
from pybstan.analysis import scores
from pybstan.plots.holding import held_text, value_text
from pybstan.reporting.content import Block, Section, Table, Text, counted, image, unless_refused
from pybstan.reporting.study import Study
from pybstan.results import convergence

MOST_INFLUENTIAL = 5
ONE_STEP = "With ar(), each row is predicted one step ahead, from the earlier rows of its series."
CHECKS = {
    "max_r_hat": ("Largest R-hat", ".3f", f"up to {convergence.MAX_R_HAT}"),
    "min_ess": ("Smallest effective sample size", ",.0f", f"{convergence.MIN_ESS} or more"),
    "max_mc_error": (
        "Largest Monte Carlo error, of the sd",
        ".1%",
        f"up to {convergence.MAX_MC_ERROR:.0%}",
    ),
    "divergences": ("Divergent transitions", ",d", "none"),
    "tree_depth_hits": ("Transitions at the largest tree depth", ",d", "up to 1% of all"),
    "min_bfmi": ("Smallest E-BFMI", ".2f", f"{convergence.MIN_BFMI} or more"),
    "k_hat": ("Pareto k of the approximation", ".2f", f"up to {convergence.MAX_K_HAT}"),
    "acceptance_rate": ("Acceptance rate", ".2f", "any"),
}


def predictive(study: Study) -> Section:
    source = "priors" if study.model.spec.prior_only else "fitted model"
    words = (
        f"Data sets were simulated from the {source}. If the model suits, nearly all of the "
        "data's points lie in the band."
    )

    def picture() -> Iterator[Block]:
        alt = f"Histograms of {study.model.response} in the data and in simulations."
        yield image(plots.predictive_check(study.idata), alt, "The data against simulated data.")

    return Section("Predictive check", [Text(words), *unless_refused("The check", picture)])


def residuals(study: Study) -> Section:
    if study.model.spec.prior_only:
        return Section("Residuals", [Text("A prior-only fit has not seen y, so it has none.")])
    found = scores.residuals(study.idata, progress=study.progress)
    blocks: list[Block] = [
        Text(
            "A residual is a row's place in the model's distribution for that row, as a normal "
            "score. If the model suits, residuals look like independent standard normal values."
        ),
        *[Text(ONE_STEP)] * bool(study.model.dependence),
        image(
            plots.residual_qq(study.idata, residuals=found),
            "Sorted residuals against normal scores, with a band around the diagonal.",
            "A bend out of the band means a wrong shape.",
        ),
        image(
            plots.residual_order(study.idata, residuals=found),
            "Residuals in the order of the rows, with a running mean.",
            "A drift or waves mean that neighbouring rows are alike.",
        ),
    ]
    return Section("Residuals", blocks)


def influence(study: Study) -> Section:
    title = "Cross-validation and influential rows"
    return Section(title, unless_refused("Cross-validation", lambda: _influence(study)))


def _influence(study: Study) -> Iterator[Block]:
    (loo, doubts), model = study.loo, study.model
    k, table = loo.pareto_k.to_numpy(), model.table[model.observations.weight > 0]
    yield Text(
        f"Predicting each row from the others scores {loo.elpd:,.1f} (elpd; standard error "
        f"{loo.se:,.1f}), with {loo.p:,.1f} effective parameters. The score only has meaning "
        "beside another model's for the same rows."
    )
    yield from [Text(ONE_STEP)] * bool(model.dependence)
    yield from map(
        Text, doubts or [f"No row sways the fit: every Pareto k is under {loo.good_k:.2f}."]
    )
    yield image(
        plots.k_hat(study.idata, loo=loo),
        "Each row's Pareto k, with the limit of reliability.",
        "The higher a row's Pareto k, the more the fit depends on that row.",
    )
    worst = np.argsort(-k, kind="stable")[:MOST_INFLUENTIAL]
    rows = [
        [
            value_text(label),
            f"{k[i]:.2f}",
            value_text(row[model.response]),
            held_text(row[model.needed()].to_dict(), 4) or "–",
        ]
        for i, (label, row) in zip(worst, table.iloc[worst].iterrows(), strict=True)
    ]
    yield Text("The rows with the highest Pareto k:")
    yield Table(["Row", "Pareto k", model.response, "At"], rows, numbers=False)
    if loo.n_samples < study.fit.size:
        fewer = f"This uses {loo.n_samples:,} of the {study.fit.size:,} draws; pb.loo uses all."
        yield Text(fewer, quiet=True)


def sampler(study: Study) -> Section:
    run, found, sizes = study.fit.record.run, study.diagnosis.checks, study.fit.posterior.sizes
    chains, draws = (counted(sizes[name], name) for name in ("chain", "draw"))
    words = f"The method was {run.method}, with {chains} of {draws}."
    if "divergences" not in found:
        words += " These draws have no divergences, tree depths or energies to check."
    if sizes["chain"] == 1:
        words += " R-hat compares the halves of the one chain, which is a weaker check."
    rows = [
        [name, format(found[key], form), aim]
        for key, (name, form, aim) in CHECKS.items()
        if key in found
    ]

    def pictures() -> Iterator[Block]:
        yield image(
            plots.trace(study.idata),
            "Each parameter's draws in order, one line a chain.",
            "Sound chains overlap, and none drifts or sticks.",
        )

    blocks: list[Block] = [Text(words), Table(["Check", "Found", "Sound"], rows)]
    return Section("Sampler diagnostics", blocks + unless_refused("The traces", pictures))
