"""Expectation propagation on a table in memory."""

import os
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import pybstan as pb
from pybstan.cluster.likelihood import Likelihood
from pybstan.cluster.partitions import shards_of_model
from pybstan.engine.data import Placement
from pybstan.engine.layout import lay_out
from pybstan.methods import ep, importance
from pybstan.methods.importance import Proposal
from pybstan.methods.sites import Refined, Site, fitted_site
from pybstan.model.definition import define
from pybstan.model.model import prepare
from pybstan.model.spec import checked_spec
from tests.cases import CASES
from tests.checks import sound_fit
from tests.fleet import SERVED, gaps, untidy

DATA = CASES["beta"].simulate(600, 1)
BETA = {"bounds": (10, 50), "method": "ep"}
QUICK = ("beta", "ordered_beta", "truncated_normal")


@pytest.mark.parametrize(
    "family", [pytest.param(x, marks=[pytest.mark.slow] * (x not in QUICK)) for x in SERVED]
)
def test_sorted_shards_and_a_level_in_one_of_them_give_the_posterior_of_nuts(family):
    formula, data, options = untidy(family, 2000, 1)
    # On so few rows nu has a long tail, and 4,000 draws leave its sd uncertain by about a tenth.
    options |= {"draws": 5000 if family == "truncated_t" else 1000}
    idata = sound_fit(formula, data, method="ep", shards=4, **options)
    truth = sound_fit(formula, data, seed=2, **options)
    assert max(gaps(idata, truth)) < 0.1 and pb.priors(idata).equals(pb.priors(truth))
    assert idata.attrs["shards"] == 4 and pb.diagnose(idata).checks["k_hat"] < 0.7


def test_the_sites_alone_are_right_where_the_smaller_check_leaves_them(monkeypatch):
    monkeypatch.setattr(importance, "ROW_BUDGET", 1e6)
    monkeypatch.setattr(ep, "SAMPLE_ROWS", 100)
    data = CASES["beta"].simulate(4000, 1).sort_values("x")
    idata = sound_fit("y ~ x", data, shards=5, **BETA)
    assert len(np.unique(idata.posterior["phi"])) == 4000
    assert max(gaps(idata, sound_fit("y ~ x", data, bounds=(10, 50), seed=2))) < 0.1


def test_bounded_and_constant_priors_hold():
    priors = {"mu_coef[x]": "uniform(0, 0.47)", "phi": "constant(18)"}
    idata = sound_fit("y ~ x", DATA, priors=priors, **BETA)
    assert idata.posterior["mu_coef"][..., 1].max() < 0.47
    assert max(gaps(idata, sound_fit("y ~ x", DATA, bounds=(10, 50), priors=priors))) < 0.1


def test_sites_that_miss_the_posterior_fail_the_check(monkeypatch):
    def misplaced(*arguments, propagated=ep._propagated):
        sites, rounds = propagated(*arguments)
        return [
            Site(400 * x.precision, 400 * (x.shift + x.precision.sum(1))) for x in sites
        ], rounds

    monkeypatch.setattr(ep, "_propagated", misplaced)
    with pytest.warns(pb.DiagnosticWarning, match="k-hat|ESS"):
        pb.fit("y ~ x", DATA, seed=1, draws=250, **BETA)


def test_only_a_shard_with_a_skewed_site_is_read_for_the_correction(monkeypatch):
    def counted(self, values, shard, at=Likelihood.at):
        scored[shard.table.index[0]] += len(values)
        return at(self, values, shard)

    scored = Counter()
    monkeypatch.setattr(Likelihood, "at", counted)
    monkeypatch.setattr(importance, "ROW_BUDGET", 6e6)
    data = CASES["beta"].simulate(20_000, 1).assign(rare=np.arange(20_000) < 6)
    idata = pb.fit(["y ~ rare", "phi ~ rare"], data, shards=4, seed=1, progress=False, **BETA)
    assert scored[0] > 8000 > 500 > scored[15_000] >= 100
    assert max(gaps(idata, sound_fit(["y ~ rare", "phi ~ rare"], data, bounds=(10, 50)))) < 0.1


def test_the_shards_log_likelihoods_sum_to_scipys(monkeypatch):
    monkeypatch.setattr("pybstan.cluster.likelihood.BLOCK_CELLS", 700)
    model = prepare(checked_spec("y ~ x", bounds=(10, 50)), DATA)
    layout = lay_out(define(model))
    likelihood, values = (
        Likelihood.of(Placement.at(layout)),
        np.array([[0, 0.3, 2], [-0.4, 0.5, 3]]),
    )
    found = sum(likelihood.at(values, shard) for shard in shards_of_model(model, 3))
    a, b, log_phi = (values @ layout.to_user.T).T[..., None]
    mu, phi = special.expit(a + b * DATA.x.to_numpy()), np.exp(log_phi)
    expected = stats.beta.logpdf((DATA.y - 10) / 40, mu * phi, (1 - mu) * phi).sum(axis=1)
    assert np.diff(found) == pytest.approx(np.diff(expected), rel=1e-9)


@given(st.integers(1, 6), st.integers(0, 1000))
@settings(max_examples=20, derandomize=True, deadline=None)
def test_a_gaussian_factor_is_its_own_site(size, seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, size, size))
    precision, shift = a @ a.T, rng.normal(size=size)

    def factor(z):
        return z @ shift - np.einsum("ij,jk,ik->i", z, precision, z) / 2, shift - z @ precision

    over = Proposal(rng.normal(size=size), b @ b.T + np.eye(size))
    found = fitted_site(factor, over)
    np.testing.assert_allclose(found.site.precision, precision, atol=1e-9)
    np.testing.assert_allclose(found.site.shift, shift, atol=1e-9)
    assert found.height == pytest.approx(Site(precision, shift).expected(over))


def test_damping_finds_a_mean_that_newtons_steps_run_away_from():
    def factor(z):
        """A Cauchy's logarithm, 50 times, which is convex past 1 from its centre at 4."""
        return -50 * np.log1p((z[:, 0] - 4) ** 2), -100 * (z - 4) / (1 + (z - 4) ** 2)

    def refine(sites, _):
        return [Refined(sites[0], 0.0), fitted_site(factor, ep._product(sites))]

    start = Site(np.eye(1), np.zeros(1))
    sites, rounds = ep._propagated(refine, [start * 0, start * 100], 40)
    assert rounds < 40 and ep._product(sites).mean == pytest.approx(4, abs=0.01)
    assert ep._product(sites).root[0, 0] == pytest.approx(97**-0.5, rel=0.03)


def test_the_draws_are_the_same_on_any_executor_and_after_a_workers_death(tmp_path, monkeypatch):
    import dask.dataframe as dd
    from distributed import Client, LocalCluster, WorkerPlugin

    def draws(data=DATA, **options):
        return sound_fit("y ~ x", data, draws=250, shards=3, **BETA, **options)["posterior"]

    class DiesOnce(WorkerPlugin):
        started = 0

        def transition(self, key, start, finish, **_):
            self.started += finish == "executing"
            if self.started == 16 and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)

    here, table = draws(), dd.from_pandas(DATA, 3)
    with ThreadPoolExecutor(2) as threads:
        assert draws(executor=threads).equals(here)
        in_parts = draws(table, executor=threads)
    monkeypatch.setenv("PYBSTAN_CORES", "2")
    assert draws(table).equals(in_parts)
    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with LocalCluster(1, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        client.register_plugin(DiesOnce())
        assert draws(table, executor=client).equals(in_parts)
        assert (tmp_path / "killed").exists()
        assert draws(table.persist()).equals(in_parts)
        assert draws(executor=client).equals(here)


def test_a_fit_in_memory_keeps_its_rows_and_updates():
    idata = sound_fit("y ~ x", DATA[:500], **BETA)
    assert pb.loo(idata).elpd_i.shape == (500,)
    assert pb.update(idata, DATA[500:]).observed_data.sizes["row"] == 600


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + (1 | g)", {}, 'group effects.*These can: "nuts", "advi", "laplace"'),
        ("y ~ s(x)", {}, r"write bs\(x\)"),
        ("y ~ ar(t)", {}, "shards must be independent"),
        ("y ~ x", {"family": "ln3", "bounds": None}, 'extreme row.*"gibbs"'),
        ("y ~ x", {"family": "triangular"}, "kinks"),
        ("y ~ x", {"family": "beta_mixture"}, 'several modes.*"em"'),
        ("y ~ x", {"prior_only": True}, "no rows to share"),
        ("y ~ x", {"shards": 601}, "more than the 600 rows"),
        ("y ~ x", {"shards": 0}, "whole number from 1"),
        ("y ~ x", {"executor": 2}, "executor= takes"),
        ("y ~ x", {"method": "nuts", "shards": 2}, 'for method="ep"'),
        ("y ~ x", {"method": "nuts", "executor": ThreadPoolExecutor()}, 'is for method="ep"'),
    ],
)
def test_what_it_cannot_serve_is_refused_with_the_reason(formula, options, message):
    with pytest.raises(pb.InputError, match=message):
        pb.fit(formula, DATA.assign(t=np.arange(600)), **BETA | options)
