/** The Cholesky factor of a covariance, from its sds and the logits of (1 + partial r) / 2. */
matrix covariance_factor(vector log_sd, vector logit_partial) {
  int q = size(log_sd);
  matrix[q, q] factor = rep_matrix(0, q, q);
  int next = 1;
  for (i in 1:q) {
    real rest = exp(log_sd[i]);
    if (size(logit_partial) > 0) {
      for (k in 1:(i - 1)) {
        factor[i, k] = rest * tanh(logit_partial[next] / 2);
        rest /= cosh(logit_partial[next] / 2);
        next += 1;
      }
    }
    factor[i, i] = rest;
  }
  return factor;
}

/**
 * Group effects from standard coordinates, each group as centred as its own data warrant.
 *
 * Effects are factor * a with a ~ N(0, I). Were the likelihood Gaussian, with the given
 * information and score, group j's `a` would have precision I + factor' information_j factor.
 * `raw` is `a` standardised by that conditional law, so it is close to N(0, I) for every value
 * of the sds, and there is no funnel. The Jacobian is exact, so a poor information or score
 * costs speed only. Loops run over the q effects; each statement handles all J groups.
 *
 * @param information J x q^2
 * @param raw, score J * q, one effect after the other
 * @return the effects in that order, and their log prior plus the log Jacobian
 */
tuple(vector, real) group_effects(vector raw, matrix factor, data matrix information,
                                  vector score, real sharpness) {
  int q = rows(factor);
  int J = rows(information);
  matrix[q * q, q * q] kronecker;
  for (r in 1:q) {
    for (c in 1:q) {
      kronecker[((r - 1) * q + 1):(r * q), ((c - 1) * q + 1):(c * q)]
        = (sharpness * factor[r, c]) * factor;
    }
  }
  matrix[J, q * q] precision = information * kronecker;
  matrix[J, q] pull = to_matrix(score, J, q) * (sharpness * factor);
  array[q, q] vector[J] root;
  matrix[J, q] a;
  for (i in 1:q) {
    for (k in 1:i) {
      vector[J] rest = precision[:, (i - 1) * q + k];
      for (m in 1:(k - 1)) rest -= root[i, m] .* root[k, m];
      if (k < i) root[i, k] = rest ./ root[k, k];
      else root[i, i] = sqrt(1 + rest);
    }
    for (m in 1:(i - 1)) pull[:, i] -= root[i, m] .* pull[:, m];
    pull[:, i] ./= root[i, i];
  }
  real log_jacobian = 0;
  for (back in 1:q) {
    int i = q + 1 - back;
    vector[J] rest = pull[:, i] + segment(raw, (i - 1) * J + 1, J);
    for (m in (i + 1):q) rest -= root[m, i] .* a[:, m];
    a[:, i] = rest ./ root[i, i];
    log_jacobian -= sum(log(root[i, i]));
  }
  return (to_vector(a * factor'), log_jacobian - 0.5 * dot_self(to_vector(a)));
}
