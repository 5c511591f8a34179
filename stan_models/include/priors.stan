/**
 * A prior's log density, up to a constant.
 * Codes: 1 normal, 2 student_t, 3 cauchy, 4 gamma, 5 inv_gamma, 6 exponential, 7 lognormal,
 * 8 beta, 9 uniform, 10 triangular. The coordinates keep x inside the support.
 */
real prior_log_density(real x, int kind, data row_vector arg) {
  if (kind == 1) return -0.5 * square((x - arg[1]) / arg[2]);
  if (kind == 2) return -0.5 * (arg[1] + 1) * log1p(square((x - arg[2]) / arg[3]) / arg[1]);
  if (kind == 3) return -log1p(square((x - arg[1]) / arg[2]));
  if (kind == 4) return (arg[1] - 1) * log(x) - arg[2] * x;
  if (kind == 5) return -(arg[1] + 1) * log(x) - arg[2] / x;
  if (kind == 6) return -arg[1] * x;
  if (kind == 7) return -0.5 * square((log(x) - arg[1]) / arg[2]) - log(x);
  if (kind == 8) return (arg[1] - 1) * log(x) + (arg[2] - 1) * log(1 - x);
  if (kind == 9) return 0;
  if (kind != 10) reject("Unknown prior ", kind);
  return log(x < arg[2] ? (x - arg[1]) / (arg[2] - arg[1]) : (arg[3] - x) / (arg[3] - arg[2]));
}

/**
 * The log density of `value`, given a prior on arg[4] + arg[5] * inverse_link(value).
 * That is how a prior on phi, or on a threshold, reaches its unconstrained coordinate.
 */
real linked_prior(real value, int link, int kind, data row_vector arg) {
  vector[1] eta = [value]';
  real x = arg[4] + arg[5] * inverse_link(eta, link)[1];
  real log_slope = 0;
  if (link == 2) log_slope = value;
  if (link == 3) log_slope = log_inv_logit(value) + log1m_inv_logit(value);
  if (link == 4) log_slope = -0.5 * square(value);
  if (link == 5) log_slope = value - exp(value);
  if (link == 6) log_slope = -value - exp(-value);
  if (link == 7) log_slope = -log1p(square(value));
  return prior_log_density(x, kind, arg) + log_slope;
}

/**
 * The log of the factor that widens the default priors of a location's effects.
 *
 * Kind 1, for a threshold: the weighted mean over its levels of
 * log(1 + sd(y) / (median(y) - threshold)), which is about the sd of log(y - threshold).
 * Kind 2, under truncation: sqrt(1 + (sigma / limit)^4), which is about sigma^2 / Var(y).
 *
 * @param term for each coordinate: its weight and, for kind 1, sd(y) and median(y) - min(y)
 */
real log_prior_factor(vector value, int kind, array[] int coordinate, data matrix term,
                      data real log_limit) {
  if (kind == 0) return 0;
  real total = 0;
  for (i in 1:size(coordinate)) {
    real own = value[coordinate[i]];
    total += term[i, 1] * (kind == 1 ? log1p(term[i, 2] / (term[i, 3] + exp(own))) : own);
  }
  return kind == 1 ? log(total) : 0.5 * log1p_exp(4 * (total - log_limit));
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

/**
 * Any priors on `combination * value`.
 *
 * @param prior link, kind, and whether exp(log_factor) widens it, which needs the log link
 */
real other_priors(vector value, data matrix combination, array[,] int prior, data matrix arg,
                  real log_factor) {
  if (size(prior) == 0) return 0;
  vector[size(prior)] combined = combination * head(value, cols(combination));
  real total = 0;
  for (r in 1:size(prior)) {
    total += linked_prior(combined[r] - prior[r, 3] * log_factor, prior[r, 1], prior[r, 2], arg[r]);
  }
  return total;
}
