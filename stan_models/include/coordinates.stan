// The steps from the sampler's z to the model's values. Each that is not linear returns its log
// Jacobian too.

/** Shift z, and mix its first coordinates by `basis`. */
vector whiten(vector z, data vector shift, data matrix basis) {
  int mixed = rows(basis);
  if (mixed == 0) return shift + z;
  return shift + append_row(basis * head(z, mixed), tail(z, size(z) - mixed));
}

/** The noise variance and the groups' variances, each relative to its starting value. */
vector noise_variances(vector u, array[] int coordinate, data vector power) {
  vector[size(power)] variances;
  for (v in 1:size(power)) variances[v] = exp(power[v] * u[coordinate[v]]);
  return variances;
}

/** Map a free value into (low, high), with 0 going to the start. */
tuple(real, real) constrain(real free, real low, data real high, data real start) {
  if (is_inf(high)) return (low + start * exp(free), free);
  if (is_inf(low)) return (high - start * exp(-free), -free);
  real place = free + start;
  return (low + (high - low) * inv_logit(place),
          log(high - low) + log_inv_logit(place) + log1m_inv_logit(place));
}

/**
 * Coefficients, log sds and partial correlations.
 *
 * A coefficient's posterior widens with the noise and the group sds, so its step widens with
 * them, up to the width of its prior. That takes the funnel out of small samples.
 *
 * @param stretch start, step, 1 / the largest variance ratio, the share of the variance that is
 *   fixed, then the share that follows each of `variances`
 * @param bounded a coordinate, and one that it must exceed or 0
 * @param bounds low, high and start of each bounded coordinate
 */
tuple(vector, real) global_values(vector u, vector variances, data matrix stretch,
                                  array[,] int bounded, data matrix bounds) {
  vector[rows(stretch)] value;
  real log_jacobian = 0;
  for (j in 1:rows(stretch)) {
    if (stretch[j, 4] == 1) {
      value[j] = stretch[j, 1] + stretch[j, 2] * u[j];
    } else {
      real ratio = stretch[j, 4];
      for (v in 1:size(variances)) ratio += stretch[j, 4 + v] * variances[v];
      real widening = inv_sqrt(inv(ratio) + stretch[j, 3]);
      value[j] = stretch[j, 1] + stretch[j, 2] * widening * u[j];
      log_jacobian += log(widening);
    }
  }
  for (b in 1:size(bounded)) {
    int j = bounded[b, 1];
    if (bounds[b, 1] == bounds[b, 2]) {
      // A constant leaves its coordinate idle, as a standard normal.
      value[j] = bounds[b, 1];
      log_jacobian -= 0.5 * square(u[j]);
    } else {
      real low = bounds[b, 1];
      if (bounded[b, 2] > 0) low = fmax(low, value[bounded[b, 2]]);
      tuple(real, real) inside = constrain(stretch[j, 2] * u[j], low, bounds[b, 2], bounds[b, 3]);
      value[j] = inside.1;
      log_jacobian += inside.2;
    }
  }
  return (value, log_jacobian);
}

/**
 * Move coefficients and scales with the mean and sd of log(y - threshold), which takes out their
 * ridge with the threshold. A few weighted nodes stand for y.
 *
 * @param moments the mean and log sd at which nothing moves
 * @param frame each value's change with the mean, its change with the log sd, whether it is
 *   scaled by the sd, and about which value
 * @param stated how many scaled values have a prior on their final scale
 */
tuple(vector, real) move_frame(vector value, data vector node, data vector share,
                               array[] int log_gap, data vector moments, data matrix frame,
                               data real stated) {
  if (size(node) == 0) return (value, 0.0);
  vector[size(node)] logged;
  for (i in 1:size(node)) logged[i] = log(node[i] + exp(value[log_gap[i]]));
  real centre = dot_product(share, logged);
  real spread = 0;
  for (i in 1:size(node)) spread += share[i] * square(logged[i] - centre);
  real log_gain = 0.5 * log(spread) - moments[2];
  real growth = expm1(log_gain);
  real rise = centre - moments[1];
  vector[size(value)] moved = value;
  for (j in 1:rows(frame)) {
    moved[j] += rise * frame[j, 1] + log_gain * frame[j, 2]
                + growth * frame[j, 3] * (value[j] - frame[j, 4]);
  }
  return (moved, stated * log_gain);
}

/** Append the coefficients of the predictors that keep their own sparse columns. */
vector with_lifted(vector value, data matrix lift) {
  if (rows(lift) == 0) return value;
  return append_row(value, lift * head(value, cols(lift)));
}
