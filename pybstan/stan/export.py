"""`stan_code` and `stan_data`: a fit's own model as one standalone Stan program, and its data."""

import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pybstan.arrays import StanData
from pybstan.errors import InputError
from pybstan.families.base import Kind, Parameter
from pybstan.families.links import Scale
from pybstan.model.definition import stated_terms
from pybstan.model.model import FIT_IN_MEMORY, Model
from pybstan.model.readable import LINKS, Readable, literal
from pybstan.resources import bundled
from pybstan.results.fitted import Fitted, InferenceData, open_fit

WIDTH, MOST_SUMMANDS = 100, 8
INTERVAL = "log_probability"
"""The function of a family's file that gives log P(low < Y <= high)."""
BLOCKS = {
    "data": ["data"],
    "parameters": ["parameters"],
    "transformed parameters": ["transformed"],
    "model": ["locals", "priors", "likelihood"],
    "generated quantities": ["generated"],
}


def stan_code(idata: InferenceData) -> str:
    """A fit's model as one Stan program with no includes, with its priors as they were fitted.

    Its variables have the posterior's names and shapes. Its opening comment gives the equations,
    and any name that Stan would not take. `stan_data` gives its data.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> "beta_proportion_lpdf" in pb.stan_code(idata)
    True
    """
    return exported(open_fit(idata))[0]


def stan_data(idata: InferenceData) -> StanData:
    """The data of `stan_code`'s program, as cmdstanpy takes them. Rows of no weight are left out.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> pb.stan_data(idata)["mu_X"].shape
    (235, 2)
    """
    return exported(open_fit(idata))[1]


@dataclass(frozen=True)
class FamilyFile:
    """What an export takes from ``stan_models/NAME.stan``.

    Attributes
    ----------
    equations
        The indented lines of its opening comment, but for those of its own predictors.
    distribution, arguments
        The name in its statement ``y[n] ~ ...``, and the arguments of `INTERVAL` after the ends,
        with their types.
    """

    title: str
    equations: list[str]
    functions: dict[str, str]
    distribution: str
    arguments: dict[str, str]

    @classmethod
    def of(cls, family: str) -> FamilyFile:
        text = _source(family)
        (signature,) = re.findall(rf"real {INTERVAL}\(real low, real high,([^)]*)\)", text)
        (distribution,) = re.findall(r"y\[n\] ~ (\w+)\(", text)
        equations = [x for x in re.findall(r"^//   (.*)", text, re.MULTILINE) if "_coef" not in x]
        arguments = {one.split()[1]: one.split()[0] for one in signature.split(",")}
        return cls(text[3 : text.index("\n")], equations, _functions(text), distribution, arguments)


def _source(name: str) -> str:
    return (bundled("stan_models") / f"{name}.stan").read_text("utf-8")


def _functions(text: str) -> dict[str, str]:
    pattern = r"^(?:  //.*\n)*  (?:real|vector|matrix) (\w+)\((?s:.*?)^  }\n"
    return {match[1]: match[0] for match in re.finditer(pattern, text, re.MULTILINE)}


def _needed_by(code: str, functions: dict[str, str]) -> list[str]:
    """The functions that some code calls, directly or not. A callee precedes its callers."""
    needed: list[str] = []
    for name, text in reversed(functions.items()):
        if re.search(rf"\b{name}\(|~ {name.removesuffix('_lpdf')}\(", code):
            needed.insert(0, text)
            code += text
    return needed


def equations(model: Model) -> list[str]:
    """The distribution of y, then each linear predictor, then the group effects' distributions."""
    summands: dict[str, list[str]] = {name: [] for name in model.formulas}
    further = []
    for term in stated_terms(model):
        own, more = term.equations()
        if len(own) > MOST_SUMMANDS:
            own = [*own[: MOST_SUMMANDS - 2], f"... ({len(own) - MOST_SUMMANDS + 2:,} more)"]
        summands.get(term.name, []).extend(own)
        further += more
    predictors = []
    for name, own in summands.items():
        link, form = model.links[name].name, _form(model, model.family.parameter(name))
        left = name if form or link == "identity" else f"{link}({name})"
        predictors.append(f"{left} = {(form or '{0}').replace('.*', '*').format(' + '.join(own))}")
    return FamilyFile.of(model.family.name).equations + predictors + further


def exported(fit: Fitted) -> tuple[str, StanData]:
    fit.model.check_whole("An export", FIT_IN_MEMORY)
    if not fit.record.has_current_priors:
        raise InputError(
            "This fit was made under the default priors of an earlier pybstan, which it only "
            "describes, so its program cannot be written. Refit it, and export the new fit."
        )
    model, source = fit.model, FamilyFile.of(fit.model.family.name)
    program = Readable(model, fit.record.prior_of, fit.draws)
    if len(program.rows):
        program.given("int<lower=1>", "N", len(program.rows), "Rows.")
    for term in stated_terms(model):
        term.readable(program)
    if model.family.derive:
        _mixture_weights(program)
    if factor := next((prior.factor for prior in fit.record.priors if prior.factor), None):
        comment = "Priors widen as the effects do, so that they favour no point of that ridge."
        program.add("locals", f"real prior_factor = {program.factor(factor)};", comment)
    if len(program.rows):
        _likelihood(program, source)
    return _text(program, source), program.data


def _mixture_weights(program: Readable) -> None:
    """Each sampled weight after the first is a share of what the earlier ones leave."""
    count = len(program.model.family.components)
    for k in range(2, count + 1):
        left = " - ".join(["1", *(f"weight{j}" for j in range(1, k))])
        value = left if k == count else f"weight{k}_share * ({left})"
        program.add("transformed", f"real weight{k} = {value};")
        program.names[f"weight{k}"] = f"weight{k}"


def _form(model: Model, parameter: Parameter) -> str | None:
    """That of a parameter which no link gives, with {0} for its predictor."""
    floor = model.spec.bounds[0]
    return parameter.form and parameter.form.replace("floor", literal(floor or 0))


def _row_value(program: Readable, parameter: Parameter, source: FamilyFile) -> dict[str, str]:
    """Compute a parameter from its predictor. A family's `eta` is its location's predictor."""
    name, link = parameter.name, program.model.links[parameter.name].name
    if parameter == program.model.family.location and "eta" in source.arguments:
        name, link = "eta", "identity"
    form = _form(program.model, parameter) or LINKS[link][0]
    value = form.format(" + ".join(program.summands[parameter.name]))
    program.add("locals", f"vector[N] {name} = {value};")
    ends = Scale(program.model.links[parameter.name].name).values_within(*parameter.support)
    tests = [f"min({name}) <= {literal(parameter.support[0])}"] * bool(np.isfinite(ends[0]))
    tests += [f"max({name}) >= {literal(parameter.support[1])}"] * bool(np.isfinite(ends[1]))
    if tests:
        program.add("locals", f'if ({" || ".join(tests)}) reject("{name} has left its range.");')
    return {name: f"{name}[n]"}


def _likelihood(program: Readable, source: FamilyFile) -> None:
    model, rows, values = program.model, program.model.observations, dict(program.names)
    for name in model.formulas:
        values |= _row_value(program, model.family.parameter(name), source)
    for side, bound in zip(("lower", "upper"), model.spec.bounds, strict=True):
        name, per_row = f"y_{side}", getattr(rows, side)
        if side in values:
            values[name] = values[side]
        elif name in source.arguments and isinstance(bound, str):
            values[name] = f"{program.per_row(name, per_row)}[n]"
        elif name in source.arguments:
            values[name] = program.given("real", name, float(per_row[0]), f"The {side} bound.")
    components = range(1, len(model.family.components) + 1)
    arguments = ", ".join(
        values.get(name) or f"[{', '.join(values[f'{name}{k}'] for k in components)}]'"
        for name in source.arguments
    )
    exact, times = f"y[n] ~ {source.distribution}({arguments});", ""
    if (model.likelihood_weight[program.rows] != 1).any():
        times = program.per_row("repeats", model.likelihood_weight, "Each row's weight.") + "[n] * "
        exact = f"target += {times}{source.distribution}_lpdf(y[n] | {arguments});"
    interval, body = rows.kind[program.rows] == Kind.INTERVAL, [exact]
    if not interval.all():
        program.per_row("y", rows.y, model.response)
    if interval.any():
        program.per_row("low", rows.low, "A censored or rounded y lies in (low, high].")
        program.per_row("high", rows.high)
        body = [f"target += {times}{INTERVAL}(low[n], high[n], {arguments});"]
        if not interval.all():
            body = ["if (low[n] == high[n]) {", f"  {exact}", "} else {", f"  {body[0]}", "}"]
    for line in ["for (n in 1:N) {", *(f"  {line}" for line in body), "}"]:
        program.add("likelihood", line)
    if model.dependence:
        _copula(program, arguments, weighted=bool(times))


def _score_function(source: FamilyFile) -> dict[str, str]:
    names = ", ".join(source.arguments)
    typed = ", ".join(f"{kind} {name}" for name, kind in source.arguments.items())
    lines = [
        (f"real normal_score(real y, {typed}) {{", "inv_Phi(P(Y <= y)), from the smaller tail."),
        ("  if (is_inf(y)) return y;", ""),
        (f"  real below = {INTERVAL}(negative_infinity(), y, {names});", ""),
        ("  if (below < -1) return is_inf(below) ? below : std_normal_log_qf(below);", ""),
        (f"  real above = {INTERVAL}(y, positive_infinity(), {names});", ""),
        ("  return is_inf(above) ? positive_infinity() : -std_normal_log_qf(above);", ""),
        ("}", ""),
    ]
    return {"normal_score": "\n".join(_lines(lines)) + "\n"}


def _copula(program: Readable, arguments: str, weighted: bool) -> None:
    """The likelihood's factor for ar(), whose term has declared the data."""
    ratios = "ar_log_ratios(z_low[ar_order], z_high[ar_order], ar_latent, ar_partial, ar_gap)"
    for line in [
        "vector[N] z_low, z_high;",
        "for (n in 1:N) {",
        f"  z_low[n] = normal_score(ar_low[n], {arguments});",
        "  if (ar_low[n] == ar_high[n]) z_high[n] = z_low[n];",
        f"  else z_high[n] = normal_score(ar_high[n], {arguments});",
        "}",
        f"target += {'repeats[ar_order] .* ' * weighted}{ratios};",
    ]:
        program.add("likelihood", line)


def _text(program: Readable, source: FamilyFile) -> str:
    model = program.model
    formulas = "; ".join(model.spec.formulas)
    about = [source.title, f"Written by pybstan for y = {model.response}, as in: {formulas}", ""]
    about += [f"  {equation}" for equation in equations(model)]
    about += ["", "This program holds the priors alone."] * model.spec.prior_only
    about += [""] * bool(program.renamed)
    about += [f"The posterior's {old} is {new} here." for old, new in program.renamed.items()]
    lines = [line for words in about for line in _comment(words, "")]
    blocks = {
        title: [line for part in parts for line in _lines(program.blocks[part])]
        for title, parts in BLOCKS.items()
    }
    code = "\n".join(line for block in program.blocks.values() for line, _ in block)
    offered = source.functions | _score_function(source) | _functions(_source("terms/ar"))
    functions = _needed_by(code, offered)
    for title, body in ({"functions": "\n".join(functions).splitlines()} | blocks).items():
        lines += [f"{title} {{", *body, "}"] if body else []
    return "\n".join(lines) + "\n"


def _lines(entries: Iterable[tuple[str, str]]) -> list[str]:
    """Code within `WIDTH`, with each comment beside it or, if that is too long, above."""
    lines = []
    for code, comment in entries:
        if comment and len(beside := f"  {code}  // {_inert(comment)}") <= WIDTH:
            lines.append(beside)
        else:
            lines += _comment(comment, "  ") if comment else []
            lines += _wrapped(code, "  ", " " * (len(code) - len(code.lstrip()) + 6))
    return lines


def _comment(words: str, indent: str) -> list[str]:
    hanging = " " * 3 * (len(words) - len(words.lstrip()))
    return _wrapped(_inert(words), f"{indent}// ", f"{indent}// {hanging}") or ["//"]


def _wrapped(text: str, first: str, later: str) -> list[str]:
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent=first,
        subsequent_indent=later,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _inert(text: str) -> str:
    """The user's text on one line, with nothing in it that a tool would take for a directive."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return text.replace("#include", "# include")
