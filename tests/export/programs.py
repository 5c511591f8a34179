"""Compiling an exported program, and comparing its log posterior with the engine's."""

import re
import warnings
from unittest import mock

import numpy as np
from cmdstanpy import CmdStanModel
from scipy import linalg

import pybstan as pb
from pybstan.engine.draws import posterior_dataset
from pybstan.engine.layout import lay_out
from pybstan.engine.modes import whiten
from pybstan.engine.target import open_target
from pybstan.model.definition import define
from pybstan.model.posterior import flat_draws
from pybstan.progress import progress_bar
from pybstan.results.fitted import open_fit
from pybstan.stan import cache
from tests.series import correlations

STEP, POINTS = 1e-3, 5


def quick_fit(formula, data, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pb.DiagnosticWarning)
        quick = {"warmup": 30, "max_depth": 4} if "ar(" in str(formula) else {"method": "laplace"}
        return pb.fit(formula, data, draws=50, seed=1, progress=False, **quick, **options)


def compiled(code, folder):
    """Unoptimised, which compiles in half the time."""
    (folder / "exported.stan").write_text(code)
    with mock.patch.dict(cache.MAKE_OPTIONS, O="0"):
        return CmdStanModel(exe_file=cache.executable(folder / "exported.stan"))


def parameters_at(draws, code, data):
    """The exported program's parameters, from one draw of the posterior's variables."""
    draws = {re.sub(r"\W", "_", name, flags=re.ASCII): x for name, x in draws.items()}
    draws |= {f"y_{end}": draws[end] for end in ("lower", "upper") if end in draws}
    weights = [name for name in draws if name.startswith("weight")]
    for k, name in enumerate(weights):
        draws[f"{name}_share"] = draws[name] / sum(draws[later] for later in weights[k:])
    for name in [name.removesuffix("_effect") for name in draws if name.endswith("_effect")]:
        sd, pairs = draws[f"{name}_sd"], draws.get(f"{name}_corr", 0)
        correlation, (a, b) = np.eye(len(sd)), np.triu_indices(len(sd), 1)
        correlation[a, b] = correlation[b, a] = pairs
        shown = re.search(rf"{name}_root = (\[\[.*?\]\])", code, re.DOTALL)
        from_means = np.array(
            re.findall(r"[-\d.e+]+", shown[1]) if shown else np.eye(len(sd)), float
        )
        from_means = from_means.reshape(len(sd), -1)
        root = np.linalg.solve(from_means, sd[:, None] * np.linalg.cholesky(correlation))
        root = np.linalg.cholesky(root @ root.T)
        draws[f"{name}_sd_at_means"] = at_means = np.linalg.norm(root, axis=1)
        draws[f"{name}_cholesky"] = root / at_means[:, None]
        draws[f"{name}_z"] = np.linalg.solve(from_means @ root, draws[f"{name}_effect"].T).T
    for name in [name for name in draws if name.endswith("_basis")]:
        sds = draws[name.replace("_basis", "_sds")]
        draws[f"{name}_z"] = draws[name] / sds[data[f"{name}_curve"] - 1]
    if "ar" in draws:
        lagged = correlations(draws["ar"], np.arange(len(draws["ar"]) + 1))[0]
        draws["ar_partial"] = np.array(
            [
                linalg.solve_toeplitz(lagged[:k], lagged[1 : k + 1])[-1]
                for k in range(1, len(lagged))
            ]
        )
        # As the engine holds them, unless it samples.
        draws["ar_latent"] = np.full((data["ar_low"] != data["ar_high"]).sum(), 0.5)
    for name, first, last, listed in re.findall(
        r"(\w+)\[(?:(\d+):(\d+)|\{(.*)\})\] = \w+_bounded", code
    ):
        places = (
            np.array(listed.split(","), int) if listed else np.arange(int(first), int(last) + 1)
        )
        draws[f"{name}_bounded"] = draws[name][places - 1]
    for name in (name.removesuffix("_centre") for name in data if name.endswith("_centre")):
        if (scale := data[f"{name}_scale"]).ndim == 2:
            free = scale.any(axis=1)
            draws[f"{name}_z"] = np.linalg.solve(
                scale[free], (draws[name] - data[f"{name}_centre"])[free]
            )
    block = re.search(r"^parameters \{(.*?)^\}", code, re.MULTILINE | re.DOTALL)[1]
    return {name: draws[name] for name in re.findall(r"(\w+);", re.sub("//.*", "", block))}


def _free_numbers(parameters):
    """Those on which Stan defines a density. For a correlation's factor, the lower triangle."""
    return np.concatenate(
        [
            x[np.tril_indices(len(x), -1)] if name.endswith("_cholesky") else np.ravel(x)
            for name, x in parameters.items()
            if name != "ar_latent"
        ]
    )


def log_density_gaps(idata, folder, edit=str):
    """The engine's log density less the exported program's, at random points of the engine's z.

    The exported density is carried to z by the Jacobian of the whole map, from finite differences.
    The program must also give the posterior's variables their values at each point.
    """
    code, data = edit(pb.stan_code(idata)), pb.stan_data(idata)
    program, rng = compiled(code, folder), np.random.default_rng(0)
    layout = lay_out(define(open_fit(idata).model))
    # A constant's coordinate is idle, and stays at zero.
    idle = [j for j, c in enumerate(layout.coordinates) if c.is_constant]
    moving = np.delete(np.eye(layout.size), idle, axis=0)
    gaps = []
    with progress_bar(False) as bar, open_target(layout, bar) as target:
        # With group effects, a mixture's mode can have a precision of 1e14, and no digits left.
        if not idle and not (layout.groups and layout.model.family.name == "beta_mixture"):
            whiten(target, rng)
        for z in rng.standard_normal((POINTS, len(moving))) @ moving * (0.3 if idle else 0.7):
            near = [z + k * STEP * moving for k in (-2, -1, 1, 2)]
            values, log_density = target.evaluate(np.vstack([z, *near]))
            draws = flat_draws(posterior_dataset(layout, values[None]))
            at = [{name: x[i] for name, x in draws.items()} for i in range(len(values))]
            found = [parameters_at(draw, code, data) for draw in at]
            numbers = np.array([_free_numbers(one) for one in found[1:]]).reshape(
                4, len(moving), -1
            )
            jacobian = np.tensordot([1, -8, 8, -1], numbers, 1) / (12 * STEP)
            exported = program.log_prob(found[0], data, jacobian=False, sig_figs=17)["lp__"][0]
            gaps.append(log_density[0] - exported - np.linalg.slogdet(jacobian)[1])
    _assert_same_variables(program, data, found[0], at[0])
    return np.array(gaps)


def _assert_same_variables(program, data, parameters, draw):
    options = {"chains": 1, "iter_sampling": 1, "show_progress": False, "sig_figs": 17}
    fit = program.sample(data, inits=parameters, fixed_param=True, adapt_engaged=False, **options)
    for name, value in draw.items():
        own = (
            f"y_{name}" if name in ("lower", "upper") else re.sub(r"\W", "_", name, flags=re.ASCII)
        )
        assert fit.stan_variable(own)[0].shape == value.shape, name
        np.testing.assert_allclose(fit.stan_variable(own)[0], value, 1e-9, 1e-12, err_msg=name)
