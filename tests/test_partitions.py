"""A table in partitions, which no process reads whole."""

import json
import pickle
from pathlib import Path

import arviz as az
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pybstan as pb
from pybstan.cli import main
from pybstan.cluster import survey
from pybstan.cluster.partitions import partitioned
from pybstan.cluster.workers import Workers, _portable
from pybstan.formula import bases
from pybstan.model.model import prepare
from pybstan.model.spec import checked_spec
from pybstan.progress import progress_bar
from tests.cases import CASES
from tests.checks import sound_fit
from tests.fleet import gaps, untidy

FORMULAS, DATA, OPTIONS = untidy("beta", 3000, 1)
PLAIN = CASES["beta"].simulate(900, 1)
NEW = pd.DataFrame({"x": [-1, 0, DATA.x.max()], "line": ["east", "pilot", "west"]})


@pytest.fixture(autouse=True, scope="module")
def small_sample_in_this_process():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(survey, "SAMPLE_ROWS", 300)
        patch.setattr(survey, "MOST_HELD", 200)
        patch.setenv("PYBSTAN_CORES", "1")
        yield


@pytest.fixture(scope="module")
def idata():
    return sound_fit(FORMULAS, dd.from_pandas(DATA, 4), method="ep", **OPTIONS)


def model_of(formula, data, **options):
    spec = checked_spec(formula, **{"bounds": (10, 50)} | options)
    with progress_bar(False) as bar:
        return survey.surveyed(spec, *partitioned(data).partitions(spec), Workers(None, 1, bar), 1)


def in_parts(*tables):
    return dd.from_map(lambda table: table, tables, meta=tables[0][:0], enforce_metadata=False)


def test_the_fit_is_that_of_all_the_rows(idata):
    truth = sound_fit(FORMULAS, DATA, seed=2, **OPTIONS)
    assert max(gaps(idata, truth)) < 0.1 and idata.attrs["shards"] == 4
    found, expected = (pb.predict(one, NEW) for one in (idata, truth))
    assert list(found) == list(expected)
    assert ((found["mean"] - expected["mean"]).abs() < 0.05 * np.ptp(found.iloc[:, 1:3], 1)).all()
    held = idata.observed_data.sizes["row"]
    assert held < 500 and held + idata.attrs["unstored_rows"] == 3000
    assert idata.attrs["counted_rows"] == pytest.approx(DATA.w.sum())
    assert f"3,000 (the fit holds a sample of {held})" in str(pb.overview(idata))


def test_it_saves_loads_and_answers_for_new_rows(idata, tmp_path):
    pb.save(idata, tmp_path / "fit.nc")
    loaded = pb.load(tmp_path / "fit.nc")
    assert pb.predict(loaded, NEW).equals(pb.predict(idata, NEW))
    assert "all 3,000 rows" in " ".join(pb.diagnose(loaded).notes)
    assert pb.effects(loaded, "line", NEW)["effect"].notna().all()
    assert pb.window(loaded, "x", {"line": "east"}, below=0)["upper"].item() > 4
    assert f"of the {DATA.w.sum():,} rows" in pb.plots.fit(loaded).get_supxlabel().replace(
        "\n", " "
    )
    with pytest.raises((TypeError, KeyError, ValueError), match="log.likelihood"):
        az.loo(loaded)


@pytest.mark.parametrize(
    "call",
    [
        *(pb.predict, pb.simulate, pb.loo, pb.residuals, pb.r_squared, pb.monitor, pb.stan_data),
        pb.plots.k_hat,
        lambda idata: pb.capability(idata, usl=45, by=True),
        lambda idata: pb.effects(idata, "line"),
        lambda idata: pb.compare({"a": idata, "b": idata}),
        lambda idata: pb.update(idata, DATA[:5]),
        lambda idata: pb.report(idata, "never written.html"),
    ],
)
def test_a_call_that_needs_all_the_rows_says_so(idata, call):
    with pytest.raises(pb.InputError, match="needs all the 3,000 fitted rows"):
        call(idata)


def test_a_far_x_in_the_sample_does_not_flatten_a_weak_slope():
    rng = np.random.default_rng(1)
    x = rng.normal(size=6000)
    data = pd.DataFrame({"x": np.r_[9999, x[1:]], "y": 0.25 * x + rng.standard_t(4, 6000)})
    options = {"family": "truncated_t", "bounds": (None, None), "draws": 250}
    idata = sound_fit("y ~ x", dd.from_pandas(data, 3), method="ep", **options)
    assert pb.summary(idata)["mean"]["mu_coef[x]"] == pytest.approx(0.25, abs=0.05)


def test_rare_columns_of_0_and_1_and_their_product_are_in_the_sample():
    data = pd.concat([PLAIN] * 10, ignore_index=True)
    data = data.assign(a=1 * (data.index < 6), b=1 * data.index.isin([0, 1, 5000, 5001]))
    table = model_of("y ~ a * b", dd.from_pandas(data, 3)).table
    assert (table.a.sum(), table.b.sum(), (table.a * table.b).sum()) == (6, 4, 2)


def test_the_skewed_cut_point_of_an_untouched_bound_is_that_of_nuts():
    data = CASES["one_inflated_beta"].simulate(1500, 1)
    options = {"family": "ordered_beta", "bounds": (10, 50), "draws": 2000}
    fits = [sound_fit("y ~ x", dd.from_pandas(data, 3), method="ep", **options)]
    fits.append(sound_fit("y ~ x", data, **options))
    found, expected = (x.posterior["cut_lower"].quantile([0.25, 0.5, 0.975]).values for x in fits)
    np.testing.assert_allclose(found, expected, atol=0.1 * fits[1].posterior["cut_lower"].std())


@pytest.mark.parametrize("shards", [1, 7])
def test_the_number_of_shards_does_not_change_the_posterior(shards):
    options = {"bounds": (10, 50), "method": "ep", "shards": shards}
    idata = sound_fit("y ~ x", dd.from_pandas(PLAIN, 3), **options)
    assert idata.attrs["shards"] == shards
    assert max(gaps(idata, sound_fit("y ~ x", PLAIN, bounds=(10, 50), seed=2))) < 0.1


@given(st.integers(0, 1000), st.integers(1, 5))
@settings(max_examples=6, derandomize=True, deadline=None)
def test_levels_and_transforms_are_those_of_the_whole_table(seed, count):
    rng = np.random.default_rng(seed)
    rows = 2 * count * bases.SUMMARY_SIZE
    data = pd.DataFrame({"x": np.sort(rng.lognormal(0, 1, rows)), "z": rng.normal(1e6, 1, rows)})
    data = data.assign(y=rng.uniform(11, 49, rows), w=rng.integers(4, size=rows))
    data["k"] = np.where(data.index == rng.integers(rows), 2, rng.choice([9, 10], rows))
    data.loc[data.k == 2, "w"] = 1
    data.loc[rng.choice(data.index[data.k != 2], 5, False), "z"] = np.nan
    formula = ["y ~ poly(scale(x), 4) + center(z) + C(k)", "phi ~ bs(log(x), df=6)"]
    options = {"weights": "w", "missing": "drop"}
    found = model_of(formula, dd.from_pandas(data, count), **options).spec
    expected = prepare(checked_spec(formula, bounds=(10, 50), **options), data).spec
    assert (
        found.dropped == expected.dropped == 5 and found.learned.keys() == expected.learned.keys()
    )
    assert found.learned.pop("levels of C(k)") == {"levels": ["2", "9", "10"]}
    for name, state in found.learned.items():
        for part, values in state.items():
            near = {"abs": 2e-3} if part == "knots" else {"rel": 1e-7, "abs": 1e-7}
            assert values == pytest.approx(expected.learned[name][part], **near), (name, part)


def test_a_factor_keeps_its_order_and_its_type_whatever_each_partition_holds():
    ordered = PLAIN.assign(g=pd.Categorical(PLAIN.g, sorted(set(PLAIN.g))[::-1]))
    assert model_of("y ~ g", dd.from_pandas(ordered, 3)).fixed_levels("g")[0] == "g7"
    parts = [PLAIN.assign(g=pd.Categorical(own * 450)) for own in ([10, 11], [9, 10])]
    parts += [PLAIN[:0].assign(g=0.0), PLAIN.assign(g=None)]
    model = model_of("y ~ g", in_parts(*parts), missing="drop")
    assert model.fixed_levels("g") == ["9", "10", "11"] and model.spec.dropped == 900


@pytest.mark.parametrize(
    ("formula", "column", "value", "message"),
    [
        ("y ~ x", "y", 99, r'In partition 2: Column "y" is outside .*\(index 700\): 99'),
        ("y ~ x", "x", np.nan, r'In partition 2: Column "x" is missing .*index 700.*"drop"'),
        ("y ~ log(x + 9)", "x", -10, r"In partition 2: log\(x \+ 9\) is not finite .*index 700"),
        ("y ~ scale(log(x + 9))", "x", -10, r"In partition 2: log.* is not finite .*index 700"),
        ("y ~ g", "g", "G1", "differ only in case.*partition 2, 700"),
    ],
)
def test_a_bad_row_is_reported_with_its_partition(formula, column, value, message):
    data = PLAIN.copy()
    data.loc[700, column] = value
    with pytest.raises(pb.InputError, match=message):
        pb.fit(formula, dd.from_pandas(data, 3), bounds=(10, 50), method="ep")


def test_partitions_that_disagree_or_are_empty_are_refused():
    with pytest.raises(pb.InputError, match="numbers in partition 0, but labels in partition 1"):
        model_of("y ~ x", in_parts(PLAIN, PLAIN.assign(x=PLAIN.g)))
    with pytest.raises(pb.InputError, match="no rows"):
        model_of("y ~ x", in_parts(PLAIN[:0]))
    with pytest.raises(pb.InputError, match='"x" is missing .* 900 of 900'):
        model_of("y ~ x", in_parts(PLAIN.assign(x=np.nan)))


def test_a_model_that_it_cannot_serve_is_refused_before_any_row_is_read():
    unread = dd.from_map(lambda _: pytest.fail("read"), [0], meta=PLAIN[:0])
    with pytest.raises(pb.InputError, match='group effects.*These can: "nuts"'):
        pb.fit("y ~ (1 | g)", unread, bounds=(10, 50), method="ep")


def test_another_method_reads_the_table_whole_up_to_the_limit(monkeypatch):
    table = dd.from_pandas(PLAIN, 3)
    assert sound_fit("y ~ x", table, bounds=(10, 50)).observed_data.sizes["row"] == 900
    monkeypatch.setattr("pybstan.table.columns.MAX_CELLS", 2000)
    with pytest.raises(pb.InputError, match='2,700 cells.*method="ep"'):
        pb.fit("y ~ x", table, bounds=(10, 50))


def test_a_partitions_job_pickles_whatever_made_the_table():
    table = dd.from_pandas(PLAIN, 3).map_partitions(lambda rows: rows.assign(x=2 * rows.x))
    (sent,) = _portable(partitioned(table).select(["x"])[1:2])
    assert pickle.loads(pickle.dumps(sent)).read().equals(2 * PLAIN[["x"]][300:600])
    assert len(pickle.dumps(sent)) < PLAIN.memory_usage(deep=True).sum()


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """The command's fit of PLAIN, in folders by g, beside files that are not data."""
    monkeypatch.chdir(tmp_path)
    PLAIN.assign(g=PLAIN.g.where(PLAIN.g < "g2", "g2")).to_parquet("my data", partition_cols=["g"])
    for name in ("_SUCCESS", "notes.txt"):
        (tmp_path / "my data" / name).touch()

    def run(*flags):
        code = main(["fit", "my data", "y ~ x + g", "--bounds", "10", "50", "--seed", "1", *flags])
        return code, *capsys.readouterr()

    return run


def test_the_command_fits_a_folder_by_any_method(run):
    code, out, err = run("--method", "ep", "--json", "--out", "ep.nc")
    assert (code, json.loads(out)["rows"]) == (0, 900) and "left out: notes.txt." in err
    assert run("--out", "nuts.nc", "--usl", "45")[0] == 0
    idata = pb.load("ep.nc")
    assert max(gaps(idata, pb.load("nuts.nc"))) < 0.1
    assert idata.attrs["shards"] == 3 and idata.attrs["unstored_rows"] > 0


@pytest.mark.parametrize("method", ["ep", "nuts"])
def test_the_command_names_the_file_of_a_bad_row(run, method):
    more = PLAIN[:5].assign(g="g1")
    more.assign(y=[20, 20, 99, 20, 20]).to_parquet("my data/more.parquet")
    code, _, err = run("--method", method)
    assert code == 2 and "more.parquet" in err and "3)" in err and "--bounds 10 50" in err
    more.drop(columns="x").to_parquet("my data/more.parquet")
    assert 'In "more.parquet": Unknown column "x"' in run("--method", method)[2]
    more.assign(g="G1").to_parquet("my data/more.parquet")
    assert "differ only in case" in run("--method", method)[2]
    Path("my data/more.parquet").write_text("cut short")
    assert 'Cannot read "more.parquet": it is damaged' in run("--method", method)[2]


def test_the_command_refuses_at_once_what_a_folder_is_too_large_for(run, monkeypatch):
    monkeypatch.setattr("pybstan.cli.reading.table.SAMPLE_ROWS", 300)
    monkeypatch.setattr("pybstan.cli.reading.table.MAX_CELLS", 1000)
    assert "--report needs all the rows" in run("--method", "ep", "--report", "fit.html")[2]
    assert "--method ep has no such limit" in run()[2]
