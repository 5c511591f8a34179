"""What users of other tools type gets our spelling, or is said not to be offered."""

import pickle

import pytest

import pybstan as pb
from pybstan import spellings
from pybstan.cli.terminal import with_flags
from pybstan.errors import advice, message_of
from tests.reference.model_matrices import table

DATA = table()[:96]


def message(formula="y ~ x", **options):
    with pytest.raises(pb.InputError) as caught:
        pb.fit(formula, DATA, **options)
    assert "Did you mean" not in str(caught.value)
    return message_of(pickle.loads(pickle.dumps(caught.value)))


@pytest.mark.parametrize(
    ("formula", "answer"),
    [
        ("y ~ x + 1|a", "(1 | g)"),
        ("y ~ x | z", '"phi ~ b"'),
        ("y ~ (a | z)", '"z" stands after a bar'),
        ("y ~ (1 | p | a)", "not offered"),
        ("y ~ (1 | gr(a))", "(x | g)"),
        ("y ~ (1 | factor(k))", "without C()"),
        ("y ~ diag(x | a)", "(x || g)"),
        ("y ~ ar1(k + 0 | a)", "ar(time, gr=g)"),
        ("y ~ lag(y)", "add ar(time)"),
        ("y ~ te(x, z)", "s(x) + s(z)"),
        ("y ~ ns(x, 3)", "s(x)"),
        ("y ~ mo(k)", "not offered"),
        ("y ~ asin(w)", "as a column"),
        ("y ~ as.factor(k)", "C(k)"),
        ('y ~ relevel(a, ref = "q")', 'C(a, ref="q")'),
        ('y ~ C(a, Treatment("q"))', 'C(a, ref="q")'),
        ('y ~ factor(a, levels = c("q", "p"))', "Categorical"),
        ("y ~ C(a, ref = q)", 'ref="q"'),
        ('y ~ C(a, ref = "other")', "p, q, r"),
        ("y ~ poly(x, z)", "of one column"),
        ("y ~ poly(x, 2, 3)", "of one column"),
        ("y ~ scale(x, scale = FALSE)", "center(x)"),
        ("y ~ log(x, 2)", "log2(x)"),
        ("y ~ a %in% b", "b / a"),
        ("y ~ {x + 1}", "I(x + 1)"),
        ('y ~ Q("x")', "backticks"),
        ("y ~ d$x", "not d$x"),
        ("y ~ 0 + Intercept + x", "Write 1"),
        ("y ~ I(x > 1 and f)", "&, | and !"),
        ("y ~ I(x > 1 && f)", "Write &"),
        ("y ~ I(0 < x < 1)", "one comparison"),
        ("y ~ I(x:z)", "I(x * z)"),
        ("y ~ x - offset(z)", "offset(-z)"),
        ("y | weights(w) ~ x", "weights="),
        ("y | cens(f) + trunc(0, 1) ~ x", "bounds=(lower, upper)"),
        ("censored(y, f) ~ x", "censored="),
        ("cbind(y, k) ~ x", "not offered"),
        ("y / 100 ~ x", "bounds="),
        ("bf(y ~ x, phi ~ z)", '["y ~ x", "phi ~ z"]'),
        (["y ~ x", "~ z"], '"phi ~ z"'),
        (["y ~ x", "zi ~ z"], '"theta"'),
    ],
)
def test_formulas(formula, answer):
    assert answer in message(formula)


@pytest.mark.parametrize(
    ("options", "answer"),
    [
        ({"family": "normal"}, 'family="truncated_normal"'),
        ({"family": "gaussian()"}, "bounds=(None, None)"),
        ({"family": "Beta"}, 'family="beta"'),
        ({"family": "student"}, '"truncated_t"'),
        ({"family": "ordbeta"}, '"ordered_beta"'),
        ({"family": "poisson"}, "not offered"),
        ({"method": "meanfield"}, 'method="advi"'),
        ({"iter": 2000}, "draws="),
        ({"target_accept": 0.9}, "adapt_delta="),
        ({"random_seed": 1}, "seed="),
        ({"link": "probit"}, 'links={"mu": "probit"}'),
        ({"ziformula": "~ x"}, '"theta ~ z"'),
        ({"priors": {"b": "normal(0, 1)"}}, '"mu_coef" stands'),
        ({"priors": {"b_x": "normal(0, 1)"}}, '"mu_coef[x]"'),
        ({"priors": {"x": "normal(0, 1)"}}, '"mu_coef[x]"'),
        ({"priors": {"Intercept": "normal(0, 1)"}}, 'Write "mu_coef[Intercept]"'),
        ({"priors": {"1|g": "normal(0, 1)"}}, '"mu_g_sd"'),
        ({"priors": {"phi": "HalfNormal(1)"}}, "half-normal"),
        ({"priors": {"mu_coef": "horseshoe(1)"}}, "not offered"),
    ],
)
def test_options(options, answer):
    assert answer in message(**options)


def test_calls(fit_of):
    with pytest.raises(pb.InputError, match="as new="):
        pb.predict(fit_of("beta"), newdata=DATA)
    with pytest.raises(pb.InputError, match='groups="typical"'):
        pb.predict(fit_of("beta"), re_formula=None)
    for theirs, ours in spellings.CALLS.items():
        assert callable(eval(ours))
        with pytest.raises(AttributeError, match=f"Use {ours}"):
            getattr(pb, theirs)


def test_every_answer_can_be_shown_by_the_command():
    tables = [value for name, value in vars(spellings).items() if name.isupper()]
    for answer in (x for one in tables if isinstance(one, dict) for x in one.values()):
        assert with_flags(advice(answer))
