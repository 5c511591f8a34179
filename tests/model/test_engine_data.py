"""The engine's data are a pure function of a definition, and agree with its programs."""

import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from pybstan.engine.codes import code
from pybstan.engine.data import Placement, engine_data
from pybstan.engine.layout import lay_out
from pybstan.methods import gibbs
from pybstan.model.definition import define
from pybstan.model.model import prepare
from pybstan.model.spec import checked_spec
from pybstan.model.terms import FixedEffects, Term, terms_of
from pybstan.resources import bundled
from pybstan.stan.toolchain import find
from tests.cases import CASES


def defined(formula, case):
    return define(prepare(checked_spec(formula, **case.arguments), case.simulate(60, 1)))


def test_the_data_need_no_program_and_are_those_that_it_declares(case, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", None)
        definition = defined(case.formula.replace("x", "x + (x | g)"), case)
        data, again = (engine_data(Placement.at(lay_out(definition))) for _ in range(2))
    np.testing.assert_equal(data, again)
    stanc = [find().path / "bin" / "stanc", "--info", "--include-paths=."]
    program = f"{definition.model.family.program}.stan"
    info = subprocess.check_output([*stanc, program], cwd=bundled("stan_models") / "engine")
    assert set(json.loads(info)["inputs"]) == set(data)


def test_each_parameter_has_its_place_in_the_programs(case):
    family = defined(case.formula, case).model.family
    places = {p.name: j for j, p in enumerate(family.parameters, 1)}
    if family.name == "beta_mixture":
        assert places == {"mu1": 1, "phi1": 2, "weight1": 3, "mu2": 4, "phi2": 5}
    else:
        assert places == {name: code(name) for name in places}


def test_components_are_ordered_by_their_level_at_the_mean_predictors():
    definition = defined("y ~ I(x + 5)", CASES["beta_mixture"])
    for term in definition.terms:
        if isinstance(term, FixedEffects):
            np.testing.assert_allclose(term.level_weights, term.design.matrix.mean(axis=0), 1e-2)


def test_a_new_kind_of_term_is_refused_until_it_is_served(monkeypatch):
    class Smooth(Term):
        pass

    definition = defined("y ~ x + (1 | g)", CASES["ln3"])
    model = definition.model
    new = Smooth(model, model.family.location, {})
    assert gibbs.refusal(model) is None
    monkeypatch.setattr(gibbs, "terms_of", lambda model: [*terms_of(model), new])
    assert "no conditional" in gibbs.refusal(model)
    with pytest.raises(NotImplementedError):
        lay_out(replace(definition, terms=(*definition.terms, new)))
