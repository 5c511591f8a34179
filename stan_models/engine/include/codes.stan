// Every integer code and matrix column of the engine's data. pybstan/engine/codes.py reads them.
int LINK_IDENTITY() { return 1; }
int LINK_LOG() { return 2; }
int LINK_LOGIT() { return 3; }
int LINK_PROBIT() { return 4; }
int LINK_CLOGLOG() { return 5; }
int LINK_LOGLOG() { return 6; }
int LINK_CAUCHIT() { return 7; }
int PRIOR_NORMAL() { return 1; }
int PRIOR_STUDENT_T() { return 2; }
int PRIOR_CAUCHY() { return 3; }
int PRIOR_GAMMA() { return 4; }
int PRIOR_INV_GAMMA() { return 5; }
int PRIOR_EXPONENTIAL() { return 6; }
int PRIOR_LOGNORMAL() { return 7; }
int PRIOR_BETA() { return 8; }
int PRIOR_UNIFORM() { return 9; }
int PRIOR_TRIANGULAR() { return 10; }
int KIND_EXACT() { return 1; }
int KIND_INTERVAL() { return 2; }  // Censored or rounded.
int KIND_AT_LOWER() { return 3; }
int KIND_AT_UPPER() { return 4; }
int FOLLOWS_NOTHING() { return 0; }
int FOLLOWS_THRESHOLD() { return 1; }
int FOLLOWS_SIGMA() { return 2; }
// Each parameter's place among its family's predictors.
int MU() { return 1; }
int MODE() { return 1; }
int LOWER() { return 1; }
int PHI() { return 2; }
int SIGMA() { return 2; }
int UPPER() { return 2; }
int THETA() { return 3; }
int NU() { return 3; }
int THRESHOLD() { return 3; }
int CUT_LOWER() { return 3; }
int P() { return 4; }
int CUT_UPPER() { return 4; }
// The columns of y, by family and kind of row. A share is (y - lower) / (upper - lower).
int Y_LOG_SHARE() { return 1; }
int Y_LOG_REST() { return 2; }  // log(1 - share)
int Y_LOG_WIDTH() { return 3; }  // log(upper - lower)
int Y_LOGIT_LOW() { return 1; }  // Of an interval's ends, as shares.
int Y_LOGIT_HIGH() { return 2; }
int Y_MASSES() { return 3; }  // 1 if the interval holds the lower mass, plus 2 if the upper.
int Y_NODES() { return 4; }  // log(share) at a first Gauss node, then its rise to five more.
int Y_MEMBERSHIPS() { return 10; }  // For EM: one column a component.
int Y_SHARE() { return 1; }
int Y_REST() { return 2; }
int Y_LOW() { return 1; }  // A value or an interval's ends, on the family's own scale.
int Y_HIGH() { return 2; }
int Y_VARIANCE() { return 2; }  // Of the values that a merged row stands for.
int Y_LOWER() { return 3; }
int Y_UPPER() { return 4; }
int Y_WIDTH() { return 3; }
// The columns of the other matrices, under each one's name.
int SHARD_KIND() { return 1; }
int SHARD_FIRST_ROW() { return 2; }
int SHARD_LAST_ROW() { return 3; }
int SERIES_GAP() { return 1; }  // The steps since the row before, or 0 at a series' start.
int SERIES_LOW_CUT() { return 2; }  // The ends of the row's score: 0 if open, and equal if exact.
int SERIES_HIGH_CUT() { return 3; }
int SERIES_LATENT() { return 4; }
int PIECE_FIRST_ROW() { return 1; }
int PIECE_FIRST_COUNTED() { return 2; }
int PIECE_LAST_ROW() { return 3; }
int PIECE_FIRST_CUT() { return 4; }
int PIECE_LAST_CUT() { return 5; }
int SITES_FIRST_EFFECT() { return 1; }
int SITES_SD() { return 2; }
int SITES_SIGMA() { return 3; }
int SPAN_FIRST_COEF() { return 1; }
int SPAN_FIRST_COLUMN() { return 2; }
int SPAN_COLUMNS() { return 3; }
int SPAN_FIRST_SLOT() { return 4; }
int SPAN_SLOTS() { return 5; }
int SPAN_OFFSET() { return 6; }  // A column of X, or 0.
int RANGE_LOW() { return 1; }
int RANGE_HIGH() { return 2; }
int RANGE_START() { return 3; }  // Where a bounded coordinate's transform starts.
int BOUNDED_COORDINATE() { return 1; }
int BOUNDED_AFTER() { return 2; }  // A coordinate that it must exceed, or 0.
int STRETCH_START() { return 1; }
int STRETCH_STEP() { return 2; }
int STRETCH_CAP() { return 3; }  // 1 / the largest ratio of the variance to its start.
int STRETCH_FIXED() { return 4; }  // The variance's fixed share. One follows for each variance.
int TERM_LEVELS() { return 1; }
int TERM_EFFECTS() { return 2; }  // In each level.
int TERM_FIRST_SD() { return 3; }
int TERM_CORRELATED() { return 4; }
int TERM_FIRST_EFFECT() { return 5; }
int TERM_FIRST_INFORMATION() { return 6; }
int TERM_FIRST_FACTOR() { return 7; }
int TERM_FRAMED() { return 8; }  // Whether the frame moves its response.
int FRAME_SLOPE() { return 1; }  // The change with the log gain.
int FRAME_SCALED() { return 2; }  // Whether the gain multiplies the distance from CENTRE.
int FRAME_CENTRE() { return 3; }
int FRAME_RISES() { return 4; }  // The change with each level's rise.
int FACTOR_WEIGHT() { return 1; }
int FACTOR_SD() { return 2; }  // Of y in the threshold's level.
int FACTOR_MEDIAN() { return 3; }  // Of y, above the level's edge.
int OTHER_LINK() { return 1; }
int OTHER_PRIOR() { return 2; }
int OTHER_WIDENED() { return 3; }  // Whether the prior factor multiplies its scale.
int ARG_OFFSET() { return 4; }  // After the distribution's three arguments.
int ARG_SLOPE() { return 5; }
