/** A prior's log density, up to a constant. The coordinates keep x inside the support. */
real prior_log_density(real x, int kind, data row_vector arg) {
  if (kind == PRIOR_NORMAL()) return -0.5 * square((x - arg[1]) / arg[2]);
  if (kind == PRIOR_STUDENT_T()) {
    return -0.5 * (arg[1] + 1) * log1p(square((x - arg[2]) / arg[3]) / arg[1]);
  }
  if (kind == PRIOR_CAUCHY()) return -log1p(square((x - arg[1]) / arg[2]));
  if (kind == PRIOR_GAMMA()) return (arg[1] - 1) * log(x) - arg[2] * x;
  if (kind == PRIOR_INV_GAMMA()) return -(arg[1] + 1) * log(x) - arg[2] / x;
  if (kind == PRIOR_EXPONENTIAL()) return -arg[1] * x;
  if (kind == PRIOR_LOGNORMAL()) return -0.5 * square((log(x) - arg[1]) / arg[2]) - log(x);
  if (kind == PRIOR_BETA()) return (arg[1] - 1) * log(x) + (arg[2] - 1) * log(1 - x);
  if (kind == PRIOR_UNIFORM()) return 0;
  if (kind != PRIOR_TRIANGULAR()) reject("Unknown prior ", kind);
  return log(x < arg[2] ? (x - arg[1]) / (arg[2] - arg[1]) : (arg[3] - x) / (arg[3] - arg[2]));
}

/**
 * The log density of `value`, given a prior on offset + slope * inverse_link(value).
 * That is how a prior on phi, or on a threshold, reaches its unconstrained coordinate.
 */
real linked_prior(real value, int link, int kind, data row_vector arg) {
  vector[1] eta = [value]';
  real x = arg[ARG_OFFSET()] + arg[ARG_SLOPE()] * inverse_link(eta, link)[1];
  real log_slope = 0;
  if (link == LINK_LOG()) log_slope = value;
  if (link == LINK_LOGIT()) log_slope = log_inv_logit(value) + log1m_inv_logit(value);
  if (link == LINK_PROBIT()) log_slope = -0.5 * square(value);
  if (link == LINK_CLOGLOG()) log_slope = value - exp(value);
  if (link == LINK_LOGLOG()) log_slope = -value - exp(-value);
  if (link == LINK_CAUCHIT()) log_slope = -log1p(square(value));
  return prior_log_density(x, kind, arg) + log_slope;
}

/**
 * The log of the factor that widens the default priors of a location's effects.
 *
 * For thresholds: the weighted mean of log(1 + sd(y) / (median(y) - threshold)), which is about
 * the sd of log(y - threshold). For sigma: sqrt(1 + (sigma / limit)^4), about sigma^2 / Var(y).
 */
real log_prior_factor(vector value, int follows, array[] int coordinate, data matrix term,
                      data real log_limit) {
  if (follows == FOLLOWS_NOTHING()) return 0;
  real total = 0;
  for (i in 1:size(coordinate)) {
    real own = value[coordinate[i]];
    if (follows == FOLLOWS_THRESHOLD()) {
      own = log1p(term[i, FACTOR_SD()] / (term[i, FACTOR_MEDIAN()] + exp(own)));
    }
    total += term[i, FACTOR_WEIGHT()] * own;
  }
  return follows == FOLLOWS_THRESHOLD() ? log(total) : 0.5 * log1p_exp(4 * (total - log_limit));
}

/**
 * Independent Student-t priors on `combination * value`, whose rows are divided by their scales.
 * The scales of the first `widened` are multiplied by exp(log_factor).
 */
real student_priors(vector value, data matrix combination, data vector centre, data real df,
                    int widened, real log_factor) {
  if (size(centre) == 0) return 0;
  vector[size(centre)] combined = combination * head(value, cols(combination));
  real narrowing = exp(-2 * log_factor) / df;
  real total = 0;
  for (i in 1:size(centre)) {
    real squared = square(combined[i] - centre[i]);
    total += log1p(i <= widened ? squared * narrowing : squared / df);
  }
  return -0.5 * (df + 1) * total - widened * log_factor;
}

/** Any priors on `combination * value`. One that is widened has the log link. */
real other_priors(vector value, data matrix combination, array[,] int prior, data matrix arg,
                  real log_factor) {
  if (size(prior) == 0) return 0;
  vector[size(prior)] combined = combination * head(value, cols(combination));
  real total = 0;
  for (r in 1:size(prior)) {
    total += linked_prior(combined[r] - prior[r, OTHER_WIDENED()] * log_factor,
                          prior[r, OTHER_LINK()], prior[r, OTHER_PRIOR()], arg[r]);
  }
  return total;
}
