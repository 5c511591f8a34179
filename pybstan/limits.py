"""The stated limits on input. Past one comes a quick refusal; docs/limits.md lists them."""

MAX_FILE_BYTES = 2 * 1024**3
MAX_CELLS = 100_000_000
"""Rows times columns of a table that is read, or of one design matrix."""
MAX_COLUMNS = 1_500
MAX_LEVELS = 1_000
"""Levels of a factor among the fixed effects."""
MAX_GROUP_EFFECTS = 50_000
MAX_GROUP_COLUMNS = 12
MAX_CONTRASTS = 100_000
"""Pairs of levels in one table of effects."""
MAX_SHOWN_POOLS = 1_000
"""Levels by which a report or the command breaks down the risk."""
MAX_BASIS = 100
"""Basis functions of one smooth."""
MAX_SMOOTH_LEVELS = 50
MAX_LAGS = 3
MAX_USUAL_GAP = 100
"""Steps between the neighbouring rows of a series, in the median."""
MAX_COMPONENTS = 10
MAX_FORMULA_LENGTH = 10_000
MAX_FORMULA_DEPTH = 20
MAX_TERMS = 500
MAX_FACTORS_IN_TERM = 8
MAX_DRAW_CELLS = 500_000_000
"""Chains times draws times parameters."""
MAX_SHARDS = 10_000
MAX_SITE_PARAMETERS = 300
"""Parameters of a model for expectation propagation."""
