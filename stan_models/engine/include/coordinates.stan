// The steps from the sampler's z to the model's values. Each that is not linear returns its log
// Jacobian too.

/** Shift z, and mix its first coordinates by `basis`. */
vector whiten(vector z, data vector shift, data matrix basis) {
  int mixed = rows(basis);
  if (mixed == 0) return shift + z;
  return shift + append_row(basis * head(z, mixed), tail(z, size(z) - mixed));
}

/**
 * Bend some coordinates, so that a skewed or heavy-tailed posterior is close to normal in them:
 * x becomes level + sum_k share_k * (exp(rate_k x) - 1) / rate_k, where a rate of 0 gives x itself.
 */
tuple(vector, real) straighten(vector u, array[] int coordinate, data vector level,
                               data matrix share, data vector rate) {
  vector[size(u)] bent = u;
  real log_jacobian = 0;
  for (i in 1:size(coordinate)) {
    real x = u[coordinate[i]];
    real total = level[i], slope = 0;
    for (k in 1:size(rate)) {
      if (share[i, k] == 0) continue;
      real growth = expm1(rate[k] * x);
      total += share[i, k] * (rate[k] == 0 ? x : growth / rate[k]);
      slope += share[i, k] * (1 + growth);
    }
    bent[coordinate[i]] = total;
    log_jacobian += log(slope);
  }
  return (bent, log_jacobian);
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
 * them, up to the width of its prior. That takes the funnel out of small samples. Under censoring
 * its centre moves in proportion to the noise's sd too, which is Olsen's (1978) reparameterisation.
 *
 * @param drift each value's change with the noise's relative sd, or nothing
 */
tuple(vector, real) global_values(vector u, vector variances, data matrix stretch,
                                  data vector drift, array[,] int bounded, data matrix bounds) {
  vector[rows(stretch)] value;
  real log_jacobian = 0;
  for (j in 1:rows(stretch)) {
    if (stretch[j, STRETCH_FIXED()] == 1) {
      value[j] = stretch[j, STRETCH_START()] + stretch[j, STRETCH_STEP()] * u[j];
    } else {
      real ratio = stretch[j, STRETCH_FIXED()];
      for (v in 1:size(variances)) ratio += stretch[j, STRETCH_FIXED() + v] * variances[v];
      real widening = inv_sqrt(inv(ratio) + stretch[j, STRETCH_CAP()]);
      value[j] = stretch[j, STRETCH_START()] + stretch[j, STRETCH_STEP()] * widening * u[j];
      log_jacobian += log(widening);
    }
  }
  if (size(drift) > 0) value += drift * (sqrt(variances[1]) - 1);
  for (b in 1:size(bounded)) {
    int j = bounded[b, BOUNDED_COORDINATE()];
    if (bounds[b, RANGE_LOW()] == bounds[b, RANGE_HIGH()]) {
      // A constant leaves its coordinate idle, as a standard normal.
      value[j] = bounds[b, RANGE_LOW()];
      log_jacobian -= 0.5 * square(u[j]);
    } else {
      real low = bounds[b, RANGE_LOW()];
      if (bounded[b, BOUNDED_AFTER()] > 0) low = fmax(low, value[bounded[b, BOUNDED_AFTER()]]);
      tuple(real, real) inside = constrain(stretch[j, STRETCH_STEP()] * u[j], low,
                                           bounds[b, RANGE_HIGH()], bounds[b, RANGE_START()]);
      value[j] = inside.1;
      log_jacobian += inside.2;
    }
  }
  return (value, log_jacobian);
}

/**
 * How far the frame has moved: each level's rise, and the log of its gain.
 *
 * With thresholds it follows the mean of log(y - threshold) in each level, and its sd within them;
 * a few weighted nodes a level stand for y. With sigma it follows sqrt(1 + (sigma / limit)^4).
 *
 * @param node one row a level: quantiles of y above the level's edge
 * @param share the weights of those nodes, or those of the coordinates in log(sigma)
 * @param rest where the levels' means, and then the log gain, are at rest
 */
tuple(vector, real) frame_motion(vector value, int follows, array[] int coordinate,
                                 data matrix node, data matrix share, data real log_limit,
                                 data vector rest) {
  int levels = size(rest) - 1;
  vector[levels] rise;
  if (follows == FOLLOWS_NOTHING()) return (rise, 0.0);
  real total = 0;
  if (follows == FOLLOWS_SIGMA()) {
    for (i in 1:size(coordinate)) total += share[i, 1] * value[coordinate[i]];
    return (rise, 0.5 * log1p_exp(4 * (total - log_limit)) - rest[1]);
  }
  vector[cols(node)] logged;
  for (j in 1:levels) {
    real gap = exp(value[coordinate[j]]);
    for (i in 1:cols(node)) logged[i] = log(node[j, i] + gap);
    real centre = dot_product(share[j]', logged) / sum(share[j]);
    for (i in 1:cols(node)) total += share[j, i] * square(logged[i] - centre);
    rise[j] = centre - rest[j];
  }
  return (rise, 0.5 * log(total) - rest[levels + 1]);
}

/** Move the global values with the frame, which takes out a ridge with a threshold or sigma. */
tuple(vector, real) move_frame(vector value, vector rise, real log_gain, data matrix frame) {
  if (rows(frame) == 0) return (value, 0.0);
  real growth = expm1(log_gain);
  vector[size(value)] moved = value;
  for (j in 1:rows(frame)) {
    if (frame[j, FRAME_SLOPE()] != 0) moved[j] += log_gain * frame[j, FRAME_SLOPE()];
    if (frame[j, FRAME_SCALED()] != 0) moved[j] += growth * (value[j] - frame[j, FRAME_CENTRE()]);
    for (k in 1:size(rise)) {
      int column = FRAME_RISES() + k - 1;
      if (frame[j, column] != 0) moved[j] += rise[k] * frame[j, column];
    }
  }
  return (moved, sum(frame[:, FRAME_SCALED()]) * log_gain);
}

/**
 * Append the coefficients of the predictors that keep their own sparse columns. Then append those
 * of the predictors with smooths, gathered so that they lie next to the basis weights.
 */
vector with_lifted(vector value, data matrix lift, array[] int gathered) {
  if (rows(lift) + size(gathered) == 0) return value;
  vector[size(value) + rows(lift)] lifted
    = rows(lift) == 0 ? value : append_row(value, lift * head(value, cols(lift)));
  return size(gathered) == 0 ? lifted : append_row(lifted, lifted[gathered]);
}
