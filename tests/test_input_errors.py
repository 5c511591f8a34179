"""Bad input is refused before Stan starts, with the column, the rows and the way out."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import pybstan as pb
from pybstan.engine import target

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "y": RNG.uniform(0.1, 0.9, 30),
        "x": RNG.uniform(1, 5, 30),
        "g": list("abc") * 10,
        "c": "none",
    },
    index=range(100, 130),
)


@pytest.fixture(autouse=True)
def no_stan(monkeypatch):
    monkeypatch.setattr(target, "executable", lambda *_: pytest.fail("Stan was started"))


def changed(column, value, rows=(107, 112), data=DATA):
    data = data.astype({column: object}) if isinstance(value, str) else data.copy()
    data.loc[list(rows), column] = value
    return data


def refused(*words, formula="y ~ x", data=DATA, **options):
    before = data.copy() if isinstance(data, pd.DataFrame) else None
    with pytest.raises(pb.InputError) as error:
        pb.fit(formula, data, **options)
    for word in words:
        assert word in str(error.value)
    assert before is None or before.equals(data)


def test_values_outside_the_bounds():
    refused('"y"', "index 107, 112", "-0.2", "bounds=", data=changed("y", -0.2))
    refused("1.0000000000000002", data=changed("y", 1 + 2**-52))
    refused("bounds=(0, 100)", data=DATA.assign(y=DATA.y * 100))


def test_values_on_a_bound_get_all_three_ways_out():
    ways = ("one_inflated_beta", "resolution=", "censored=")
    refused('"y"', "index 107, 112", *ways, data=changed("y", 1))
    refused("zero_one_inflated_beta", "ordered_beta", data=changed("y", 0, [101], changed("y", 1)))
    refused("index 107, 112", data=changed("y", 1), family="zero_inflated_beta")
    refused("floor", data=changed("y", 0), family="ln3", bounds=(0, None))


@pytest.mark.parametrize("column", ["y", "x"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_missing_and_infinite_values(column, value):
    refused(f'"{column}"', "index 107, 112", 'missing="drop"', data=changed(column, value))


@pytest.mark.parametrize("column", ["y", "x"])
@pytest.mark.parametrize("text", ["n/a", "<0.5", "1,5"])
def test_text_in_a_number_column(column, text):
    refused(f'"{column}"', "index 107, 112", text, data=changed(column, text))


def test_numbers_and_dates_stored_as_text():
    refused('"x"', "to_numeric", data=DATA.astype({"x": str}))
    refused('"x"', "12.5%", data=DATA.assign(x=[f"{12.5 + i}%" for i in range(30)]))
    refused('"x"', "to_datetime", data=DATA.assign(x=[f"2020-01-{i + 1:02}" for i in range(30)]))


def test_unknown_names():
    refused('"xx"', 'Did you mean "x"', formula="y ~ xx")
    refused("truncated_normal", family="normal")
    refused("probit", links={"mu": "prob"})
    refused("phi", formula=["y ~ x", "sigma ~ x"])
    refused("nuts", method="hmc")
    refused('"drows"', "draws", drows=10)
    refused('"algorithm"', algorithm="fullrank")
    refused("meanfield", method="advi", algorithm="full")
    refused('"exec"', "log", formula="y ~ exec(x)")


def test_collinear_and_constant_columns():
    refused('"z"', 'collinear with "x"', formula="y ~ x + z", data=DATA.assign(z=3 * DATA.x - 1))
    refused("collinear", formula="y ~ z + x", data=DATA.assign(z=DATA.x + 1e9))
    refused(
        '"phi"', '"h[b]"', "collinear", formula=["y ~ x", "phi ~ g + h"], data=DATA.assign(h=DATA.g)
    )
    refused('"x"', "constant", data=DATA.assign(x=0.1))
    refused('"c"', "constant", formula="y ~ c")
    refused('"c"', "one level", formula="y ~ (1 | c)")
    refused('"y"', "constant", data=DATA.assign(y=0.3))


def test_too_few_rows():
    refused("Too few rows", data=DATA[:2])
    refused("Too few rows", data=DATA[:0])
    refused("30 with missing values", data=DATA.assign(x=np.nan), missing="drop")


def test_a_function_outside_its_domain():
    refused("log(x)", '"x"', "index 107, 112", formula="y ~ log(x)", data=changed("x", 0))


def test_bounds():
    refused("bounds=(lower, upper)", family="truncated_normal")
    refused("two finite bounds", bounds=(0, None))
    refused("lower one first", bounds=(1, 0))
    refused("pair", bounds=100)
    refused("Remove bounds", formula="y ~ 1", family="uniform", bounds=(0, 1))
    refused(
        '"top"',
        "index 107, 112",
        bounds=(0, "top"),
        data=changed("top", 0, data=DATA.assign(top=1)),
    )


def test_censoring_rounding_and_weights():
    refused('"c"', "index 107, 112", "'low'", censored="c", data=changed("c", "low"))
    at_bound = changed("y", 0, data=changed("c", "left"))
    refused("detection limit", "widen the bounds", censored="c", data=at_bound)
    refused("positive step", resolution=0)
    refused('"x"', "index 107, 112", formula="y ~ 1", weights="x", data=changed("x", -1))
    refused("column's name", weights=np.ones(30))


def test_priors():
    refused("mu_coef[Intercept], mu_coef[x], phi", priors={"mu_coef[z]": "normal(0, 1)"})
    refused("excludes", "mu_coef[x], phi", priors={"phi": "uniform(-2, -1)"})
    refused("excludes", priors={"phi": "constant(0)"})
    refused("excludes", family="ln3", priors={"threshold": "uniform(0.5, 2)"})
    refused("positive sd", priors={"phi": "normal(0, -1)"})
    refused("2 finite numbers", priors={"phi": "gamma(2)"})
    refused("student_t", priors={"phi": "weibull(1, 2)"})
    refused("lkj", formula="y ~ (x | g)", priors={"mu_g_corr": "normal(0, 1)"})


def test_formulas_that_a_family_cannot_take():
    refused('"y ~ 1"', family="uniform")
    refused("0 + site", formula=["y ~ x", "threshold ~ x"], family="ln3")
    refused("0 + C(site)", formula=["y ~ x", "threshold ~ 0 + x"], family="ln3")
    refused("no formula", formula=["y ~ x", "cut_lower ~ x"], family="ordered_beta")
    refused("two formulas", formula=["y ~ x", "phi ~ x", "phi ~ g"])
    refused("I(x**2)", formula="y ~ x^2")
    refused("Cannot read", formula="y ~ x g")
    refused("response", formula="y ~ y + x")


def test_a_method_that_cannot_serve_lists_those_that_can():
    refused('"ln3"', '"nuts"', '"metropolis"', method="gibbs")
    refused("group slopes", '"nuts"', formula="y ~ (x | g)", family="ln3", method="gibbs")
    refused("beta_mixture", '"laplace"', method="em")


@pytest.mark.parametrize(
    "options", [{"draws": 0}, {"chains": 1.5}, {"seed": -1}, {"adapt_delta": 1}]
)
def test_numbers_out_of_range(options):
    refused(*options, **options)


LIMITS = """
import resource, numpy as np, pandas as pd, pybstan as pb
pb.fit
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
n = 300_000
data = pd.DataFrame({"y": np.linspace(0.1, 0.9, n), "id": [f"row{i}" for i in range(n)]})
data = data.assign(a=np.arange(n) % 900, b=np.arange(n) % 899, x=np.arange(n))
crossed = " * ".join(f"I(x + {i})" for i in range(30))
for terms in ["id", "(1 | id)", "C(a)", "C(a):C(b)", "poly(x, 1e9)", "bs(x, df=1e9)", crossed,
              "x + " * 5000 + "x", "(" * 50 + "x" + ")" * 50, "I(" + "-" * 400 + "x)"]:
    try:
        pb.fit("y ~ " + terms, data)
    except pb.InputError as error:
        print(str(error)[:400])
"""


def test_input_past_a_limit_is_refused_under_a_memory_cap():
    done = subprocess.run(
        [sys.executable, "-c", LIMITS], capture_output=True, text=True, timeout=120
    )
    lines = done.stdout.splitlines()
    assert len(lines) == 10, done.stderr
    assert "If it is an ID" in lines[0]
    assert "If it is an ID" in lines[1]
    assert "100,000,000 cells" in lines[2]


def test_a_formula_that_fits_y_exactly():
    line = DATA.assign(y=2 + 3 * DATA.x)
    refused('"y" exactly', data=line, family="truncated_normal", bounds=(0, None))
    refused('"y" exactly', data=DATA.assign(y=1 / (1 + np.exp(2 - DATA.x))))
    refused("resolution=", data=DATA.assign(y=[0, 0.5, 1] * 10), family="zero_one_inflated_beta")
