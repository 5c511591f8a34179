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
 * How far the frame has moved: its rise, and the log of its gain.
 *
 * Kind 1 follows the mean of log(y - threshold), and its sd within the threshold's levels. A few
 * weighted nodes a level stand for y.
 * Kind 2 follows sigma^2 / Var(y) under truncation, which is 1 while the bounds cut nothing and
 * grows as sigma^2 once sigma passes exp(reference[1]).
 */
tuple(real, real) frame_motion(vector value, int kind, data vector node, data vector share,
                               array[] int coordinate, data vector reference) {
  vector[size(share)] logged;
  for (i in 1:size(share)) {
    logged[i] = kind == 1 ? log(node[i] + exp(value[coordinate[i]])) : value[coordinate[i]];
  }
  real centre = dot_product(share, logged);
  if (kind == 2) return (0.0, 0.5 * log1p_exp(4 * (centre - reference[1])) - reference[2]);
  real spread = 0;
  int first = 1;
  for (last in 1:size(share)) {
    if (last == size(share) || coordinate[last + 1] != coordinate[last]) {
      real level = 0;
      for (i in first:last) level += share[i] * logged[i];
      level /= sum(segment(share, first, last - first + 1));
      for (i in first:last) spread += share[i] * square(logged[i] - level);
      first = last + 1;
    }
  }
  return (centre - reference[1], 0.5 * log(spread) - reference[2]);
}

/**
 * Move the values with the frame. That takes out their ridge with a threshold, or with sigma.
 *
 * @param kind as in frame_motion, or 0 for no frame
 * @param frame each value's change with the rise, its change with the log gain, whether it is
 *   scaled by the gain, and about which value
 * @param globals how many values are global. Effects are scaled with their sd, so their Jacobian
 *   cancels the change in their prior.
 */
tuple(vector, real) move_frame(vector value, int kind, data vector node, data vector share,
                               array[] int coordinate, data vector reference, data matrix frame,
                               int globals) {
  if (kind == 0) return (value, 0.0);
  tuple(real, real) motion = frame_motion(value, kind, node, share, coordinate, reference);
  real growth = expm1(motion.2);
  vector[size(value)] moved = value;
  for (j in 1:rows(frame)) {
    moved[j] += motion.1 * frame[j, 1] + motion.2 * frame[j, 2]
                + growth * frame[j, 3] * (value[j] - frame[j, 4]);
  }
  return (moved, sum(frame[1:globals, 3]) * motion.2);
}

/** Append the coefficients of the predictors that keep their own sparse columns. */
vector with_lifted(vector value, data matrix lift) {
  if (rows(lift) == 0) return value;
  return append_row(value, lift * head(value, cols(lift)));
}
