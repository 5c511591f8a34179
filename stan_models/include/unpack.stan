// From the sampler's z to `value` (coefficients, log sds, partial correlations, group effects),
// each group term's covariance factor, and the log prior with all Jacobians.
vector[D] u = shift + z;
if (W > 0) u[1:W] = shift[1:W] + basis * z[1:W];

// A coefficient's posterior widens with the noise and the group sds; its step widens with them.
vector[V] variances = exp(variance_power .* u[variance_coordinate]);
vector[G] stretch = step ./ sqrt(inv(stretch_base + stretch_tie * variances) + stretch_cap);
real log_prior = sum(log(stretch));
vector[D] value = append_row(start + stretch .* u[1:G], rep_vector(0, D - G));

for (b in 1:B) {
  int j = bounded[b, 1];
  if (bounds[b, 1] == bounds[b, 2]) {
    // A constant leaves its coordinate idle, as a standard normal.
    value[j] = bounds[b, 1];
    log_prior -= 0.5 * square(u[j]);
  } else {
    real low = bounds[b, 1];
    if (bounded[b, 2] > 0) low = fmax(low, value[bounded[b, 2]]);
    tuple(real, real) inside = constrain(stretch[j] * u[j], low, bounds[b, 2], bounds[b, 3]);
    value[j] = inside.1;
    log_prior += inside.2;
  }
}

vector[F] factors;
for (t in 1:T) {
  int J = term[t, 1];
  int q = term[t, 2];
  int first = term[t, 5];
  array[J * q + 1] int pointer = coupling_row[(first - G):(first - G + J * q)];
  vector[J * q] score = segment(group_score, first - G, J * q);
  int from = pointer[1];
  int to = pointer[J * q + 1] - 1;
  if (to >= from) {
    for (i in 1:size(pointer)) pointer[i] -= from - 1;
    score -= csr_matrix_times_vector(J * q, D, coupling[from:to], coupling_column[from:to],
                                     pointer, value);
  }
  matrix[q, q] factor = covariance_factor(segment(value, term[t, 3], q),
                                          value[(term[t, 3] + q):(term[t, 3] + q + term[t, 4] - 1)]);
  tuple(vector[J * q], real) effects
    = group_effects(segment(u, first, J * q), factor,
                    to_matrix(segment(information, term[t, 6], J * q * q), J, q * q), score,
                    inv(sharpness_base[t] + sharpness_tie[t] * variances));
  value[first:(first + J * q - 1)] = effects.1;
  log_prior += effects.2;
  factors[term[t, 7]:(term[t, 7] + q * q - 1)] = to_vector(factor);
}

// Default priors hold in the threshold's frame, and stated ones for the final values.
log_prior -= 0.5 * dot_self((value[normal_coordinate] - normal_mean) ./ normal_sd);
vector[R] subject = prior_default * value[1:G];
if (Q > 0) {
  vector[2] moved = log_excess_moments(value[node_coordinate], node, node_share) - node_moments;
  value += moved[1] * frame[:, 1] + moved[2] * frame[:, 2]
           + expm1(moved[2]) * (frame[:, 3] .* (value - frame[:, 4]));
  log_prior += frame_stated * moved[2];
}
subject += prior_stated * value[1:G];
for (r in 1:R) {
  log_prior += linked_prior(subject[r], prior[r, 1], prior[r, 2], prior_arg[r]);
}

vector[D + L] coef = append_row(value, lift * value[1:G]);
