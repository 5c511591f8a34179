"""A quick slice of `make calibration`, and proof that it can fail."""

import shutil

import pytest

from benchmarks.calibration import Study, p_values, ranks
from pybstan.engine import target
from pybstan.resources import bundled
from pybstan.stan.cache import executable

pytestmark = pytest.mark.filterwarnings("ignore::pybstan.DiagnosticWarning")


@pytest.mark.parametrize("study", [Study("beta", True), Study("ln3"), Study("uniform")], ids=str)
def test_ranks_are_uniform(study):
    p = p_values(ranks(study, seed) for seed in range(60))
    assert p.min() > 0.01 / len(p), p


@pytest.mark.slow
def test_a_dropped_jacobian_is_caught(tmp_path, monkeypatch):
    broken = shutil.copytree(bundled("stan_models") / "engine", tmp_path / "stan_models")
    priors = broken / "include" / "priors.stan"
    assert " + log_slope;" in priors.read_text()
    priors.write_text(priors.read_text().replace(" + log_slope;", ";"))
    monkeypatch.setattr(target, "executable", lambda name, _: executable(broken / f"{name}.stan"))
    assert p_values(ranks(Study("beta", True), seed) for seed in range(100)).min() < 1e-4
