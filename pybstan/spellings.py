"""What users of R, brms, betareg, glmmTMB, Bambi and patsy type, and what to write here instead.

Each answer is a template for `errors.advice`. docs/from-brms.md has the main ones.
"""


def _table(*entries: tuple[str, str]) -> dict[str, str]:
    """From entries of names, separated by spaces, and their answer."""
    return {name: answer for names, answer in entries for name in names.split()}


BACKTICKS = (
    "Put a column name that has spaces or symbols, or starts with a digit, in backticks: "
    "`flow (m³/s)`."
)
MARKS = _table(
    ("%in%", 'For nesting write b / a or b:a, and for a set of levels I(g == "a" | g == "b").'),
    ("&&", "Write & for a logical and."),
    ("$", "Name a column alone, without its table: x, not d$x. " + BACKTICKS),
    ("{ }", "Put arithmetic inside I(), as in I(x + 1). " + BACKTICKS),
)
TRANSFORMED = (
    "Compute a transformed y as a column first. To rescale y, as from percent, give {bounds} "
    "instead. One fit has one response."
)
_CENSORING = (
    'Give {censored} a column of "left", "right" and "none", a flag with its side, or the two '
    "columns of an interval's ends."
)
_TRUNCATION = 'Use {family:truncated_normal} or "truncated_t", with {bounds:(lower, upper)}.'
_SHARES = "Counts are not offered; for a share of a large total, compute it as a column."
RESPONSES = _table(
    ("weights weighted", "Name the column of frequency weights in {weights}."),
    ("cens censored Surv", _CENSORING),
    ("trunc truncated constrained", _TRUNCATION),
    ("trials p prop proportion rate", _SHARES),
    ("cbind mvbind", "Several responses are not offered: fit each on its own. " + _SHARES),
    ("se", 'Known standard errors are not offered; "sigma ~ 1 + offset(log(se))" scales by them.'),
    ("mi", "Imputation is not offered. Pass {missing:drop}."),
    ("subset", "Select the rows before you fit."),
)
FUNCTIONS = _table(
    ("as.factor as.character ordered categorical Categorical T", "Write C(k) for a factor."),
    ("relevel Treatment fct_relevel", 'Write C(a, ref="q") for a reference level.'),
    ("Sum S Helmert Diff Poly contr.sum", "Only treatment contrasts are offered: C(a)."),
    ("interaction", "Write a:b."),
    ("as.numeric as.integer", "Write I(1 * f) for a flag; convert any other column first."),
    ("standardize zscore", "Write scale(x)."),
    ("qlogis", "Write logit(x)."),
    ("ln", "Write log(x)."),
    ("power pow square", "Write I(x**2)."),
    ("ifelse where binary B", "Write a condition as I(x > 3), or I((x > 3) * z)."),
    ("Q", BACKTICKS),
    ("s", "Add a smooth on its own, as in y ~ z + s(x), or s(x, by=g) for each level of g."),
    ("te ti t2", "Smooths of two columns are not offered. Write s(x) + s(z), or s(x, by=g)."),
    ("gp hsgp ns cr rcs", "Write s(x) for a penalised spline, or bs(x, df=5) for a fixed one."),
    ("cc", "Write s(x, period=12)."),
    ("ar", "Add it on its own to the first formula, as in y ~ x + ar(time, gr=g)."),
    ("ar1 ou corAR1", "Write ar(time), or ar(time, gr=g) for many series."),
    ("ma arma unstr toep", "That structure in time is not offered; ar(time, p=3) is."),
    ("cosy", "Write (1 | g), which makes the rows of a group equally alike."),
    (
        "lag lead shift diff L",
        "For y's own past, add ar(time). Compute a lagged predictor as a column.",
    ),
    ("car sar mat gau", "Spatial terms are not offered."),
    ("mo", "Monotonic effects are not offered. Write C(x)."),
    ("me mi", "Measurement error and imputation in predictors are not offered."),
    ("us gr", "Write a group term as (x | g)."),
    ("diag", "Write uncorrelated group effects as (x || g)."),
    ("mm mmc cs rr homdiag", "That structure of group effects is not offered; (x | g) is."),
    ("weights", "Name the column of frequency weights in {weights}."),
    (
        "asin acos atan asinh sinh cosh tan tanh plogis expit expm1 cut floor ceiling round sign "
        "min max pmin pmax mean sd rank cumsum",
        "It is not offered in formulas. Compute it as a column first.",
    ),
)
COLUMNS = _table(
    ("Intercept", 'Write 1 for the intercept. A stated prior on it needs no "0 + Intercept".'),
    ("T F", "Write TRUE or FALSE in full."),
)
_UNBOUNDED = "bounds=(None, None), which cuts nothing, or with y's limits."
FAMILIES = _table(
    (
        "normal gaussian truncnorm truncatednormal",
        "Use {family:truncated_normal} with " + _UNBOUNDED,
    ),
    ("t student student_t studentt t_family", "Use {family:truncated_t} with " + _UNBOUNDED),
    ("tobit censored_normal", "Use {family:truncated_normal}. " + _CENSORING),
    ("beta beta_family betar betareg", "Write {family:beta}."),
    ("ordbeta ordbetareg orderedbeta", "Write {family:ordered_beta}."),
    ("zoib beinf", "Write {family:zero_one_inflated_beta}."),
    ("zib zibeta hurdle_beta bezi", "Write {family:zero_inflated_beta}."),
    ("xbetax xbeta", 'It is not offered; "ordered_beta" also has masses on both bounds.'),
    ("mixture", "Write {family:beta_mixture}; other mixtures are not offered."),
    ("shifted_lognormal", "Write {family:ln3}."),
    ("lognormal", 'Use {family:ln3}, with the prior "constant(0)" on "threshold".'),
    (
        "gamma weibull exponential wald inverse.gaussian skew_normal exgaussian gev gumbel frechet "
        "gen_extreme_value lp3 pearson3 tweedie hurdle_gamma hurdle_lognormal",
        'It is not offered; for a skewed y with a lower limit there is "ln3".',
    ),
    (
        "binomial bernoulli quasibinomial beta_binomial betabinomial poisson negbinomial nbinom1 "
        "nbinom2 negativebinomial zero_inflated_poisson zero_inflated_binomial categorical "
        "cumulative multinomial dirichlet",
        "Families for counts, categories and compositions are not offered.",
    ),
)
PARAMETERS = _table(
    ("zi zoi psi", 'The probability of a bound is "theta", in the inflated families.'),
    ("coi", 'It is "p", in "zero_one_inflated_beta".'),
    ("kappa precision disp dispersion", 'The spread is "phi" for a beta, and otherwise "sigma".'),
    ("ndt", 'It is "threshold", in "ln3".'),
)
METHODS = _table(
    ("sampling mcmc hmc pymc nutpie numpyro", "Write {method:nuts}."),
    ("meanfield fullrank vi variational", "Write {method:advi}, and choose with {algorithm}."),
    ("expectation_propagation distributed dask", "Write {method:ep}."),
    ("ml reml mle map optimize", 'Point estimates are not offered; "laplace" is as quick.'),
)
OPTIONS = _table(
    ("iter samples iter_sampling", "Give {draws}, which counts each chain's draws after warm-up."),
    ("tune iter_warmup", "Give {warmup}; by default none is needed."),
    ("target_accept control", "Give {adapt_delta} or {max_depth}; by default neither is needed."),
    ("max_treedepth", "Give {max_depth}."),
    ("random_seed random_state", "Give {seed}."),
    ("shards", "It is for {method:ep}."),
    ("cores threads", "All cores are used, or as many as the variable PYBSTAN_CORES says."),
    ("link link.phi link_phi", 'Give links={{"mu": "probit"}}, by parameter.'),
    ("prior", 'Give priors={{"mu_coef": "normal(0, 1)"}}, by label.'),
    ("sample_prior", "Give prior_only=True."),
    ("dispformula", 'Add a formula, as in ["y ~ x", "phi ~ z"].'),
    ("ziformula", 'Use {family:zero_inflated_beta}, with ["y ~ x", "theta ~ z"].'),
    ("offset", "Write offset(z) in the formula."),
    ("categorical contrasts", 'Write C(a) or C(a, ref="q") in the formula.'),
    ("dropna na.action na_action", "Give {missing:drop}."),
    ("subset", "Select the rows before you fit."),
    ("cens", _CENSORING),
    ("lb ub lower upper trunc", "Give {bounds:(lower, upper)}."),
    ("inference_method sampler algorithm", 'Choose with {method}; "advi" takes an algorithm.'),
    ("refresh silent verbose progressbar", "Give progress=False for quiet."),
    ("file", "Keep a fit with pb.save, and read it with pb.load."),
    (
        "backend init inits start noncentered center_predictors auto_scale save_pars stanvars "
        "idata_kwargs REML reml",
        "It is not offered, or needed.",
    ),
)
ANALYSIS_OPTIONS = _table(
    ("newdata data", "Give the rows as new=."),
    ("re_formula re.form re_form include_group_specific", "Give {groups:typical}."),
    ("allow_new_levels sample_new_groups sample_new_levels", "New groups are always allowed."),
    ("probs hdi_prob ci_prob level ci", "Give the mass of the intervals as {prob}."),
    ("type kind", "predict gives the mean and a new y, and simulate gives draws."),
)
_SLOPES = 'Coefficients have labels such as "mu_coef[x]"; "mu_coef" stands for all slopes.'
_SDS = 'The sds of the group term (1 | g) have the label "mu_g_sd".'
PRIOR_LABELS = (
    _table(
        ("b common", _SLOPES),
        ("intercept b_intercept", 'Write "mu_coef[Intercept]".'),
        ("sd group_specific", _SDS),
        ("cor l", 'The correlations of the group term (x | g) have the label "mu_g_corr".'),
    )
    | PARAMETERS
)
PRIORS = _table(
    ("std_normal gaussian", "Write normal(0, 1)."),
    ("t student studentt", "Write student_t(df, location, scale)."),
    (
        "halfnormal half_normal halfcauchy half_cauchy halfstudentt half_student_t truncatednormal",
        "A prior is cut to its parameter's range, so normal(0, 1) on an sd is half-normal.",
    ),
    ("lkj_corr lkj_corr_cholesky lkjcorr", "Write lkj(eta)."),
    ("inversegamma invgamma", "Write inv_gamma(shape, scale)."),
    ("flat", "Improper priors are not offered. Give a wide one, or keep the default."),
    ("horseshoe r2d2 lasso laplace double_exponential", "Shrinkage priors are not offered."),
)
CALLS = _table(
    ("brm Model betareg glmmTMB", "pb.fit"),
    ("fitted posterior_epred", "pb.predict"),
    ("posterior_predict", "pb.simulate"),
    ("fixef ranef coef", "pb.summary"),
    ("Regressor", "pb.sklearn.Regressor"),
    ("prior_summary get_prior", "pb.priors"),
    ("pp_check", "pb.plots.predictive_check"),
    ("conditional_effects", "pb.plots.fit"),
    ("marginal_effects avg_slopes avg_comparisons contrast", "pb.effects"),
    ("emmeans avg_predictions", "pb.predict"),
    ("bayes_R2 bayes_r2 r2 r2_score", "pb.r_squared"),
    ("waic kfold", "pb.loo"),
    ("loo_compare loo_model_weights", "pb.compare"),
)
