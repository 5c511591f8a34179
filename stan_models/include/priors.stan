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

real normal_priors(vector value, array[] int coordinate, data vector mean, data vector sd) {
  real squares = 0;
  for (i in 1:size(mean)) squares += square((value[coordinate[i]] - mean[i]) / sd[i]);
  return -0.5 * squares;
}

/** Priors on linear functions of the values before, or after, the frame. */
real other_priors(vector before, vector after, data matrix of_before, data matrix of_after,
                  array[,] int prior, data matrix arg) {
  if (size(prior) == 0) return 0;
  vector[size(prior)] first = of_before * head(before, size(before));
  vector[size(prior)] second = of_after * head(after, size(before));
  real total = 0;
  for (r in 1:size(prior)) {
    total += linked_prior(first[r] + second[r], prior[r, 1], prior[r, 2], arg[r]);
  }
  return total;
}
