/**
 * The Cholesky factor of a covariance. From `first` on, `value` holds its q log sds and then, if
 * they are correlated, logit((1 + r) / 2) of each partial correlation r.
 */
matrix covariance_factor(vector value, int first, int q, int correlated) {
  matrix[q, q] factor;
  int next = first + q;
  for (i in 1:q) {
    real rest = exp(value[first + i - 1]);
    for (k in 1:q) {
      factor[i, k] = k == i ? rest : 0;
      if (k < i && correlated) {
        factor[i, k] = rest * tanh(value[next] / 2);
        rest /= cosh(value[next] / 2);
        next += 1;
      }
    }
  }
  return factor;
}

/**
 * Group effects from standard coordinates, each group as centred as its own data warrant.
 *
 * Effects are factor * a with a ~ N(0, I). Were the likelihood Gaussian, with the given
 * information and score, group j's `a` would have precision I + factor' information_j factor.
 * `raw` is `a` standardised by that conditional Gaussian, so it is close to N(0, I) for every value
 * of the sds, and there is no funnel. The Jacobian is exact, so a poor information or score
 * costs speed only. The matrices are tiny, so scalar loops run and compile faster than
 * Stan's matrix functions.
 *
 * @param information for each pair of effects, one value per group
 * @param raw, score for each effect, one value per group
 * @return the effects in that order, and their log prior plus the log Jacobian
 */
tuple(vector, real) group_effects(vector raw, matrix factor, data vector information,
                                  vector score, real sharpness) {
  int q = rows(factor);
  int J = size(raw) %/% q;
  vector[J * q] effects;
  matrix[q, q] sharp;
  matrix[q, q] root;
  vector[q] a;
  for (r in 1:q) {
    for (c in 1:r) sharp[r, c] = sharpness * factor[r, c];
  }
  real squares = 0;
  real log_determinant = 0;
  for (j in 1:J) {
    // The precision's Cholesky factor, row by row, and the forward solve with it.
    for (i in 1:q) {
      for (k in 1:i) {
        real rest = i == k;
        for (r in i:q) {
          for (c in k:q) {
            rest += sharp[r, i] * factor[c, k] * information[((r - 1) * q + c - 1) * J + j];
          }
        }
        for (m in 1:(k - 1)) rest -= root[i, m] * root[k, m];
        root[i, k] = k < i ? rest / root[k, k] : sqrt(rest);
      }
      real pull = sharp[i, i] * score[(i - 1) * J + j];
      for (r in (i + 1):q) pull += sharp[r, i] * score[(r - 1) * J + j];
      for (m in 1:(i - 1)) pull -= root[i, m] * a[m];
      a[i] = pull / root[i, i];
    }
    for (back in 1:q) {
      int i = q + 1 - back;
      real rest = a[i] + raw[(i - 1) * J + j];
      for (m in (i + 1):q) rest -= root[m, i] * a[m];
      a[i] = rest / root[i, i];
      squares += square(a[i]);
      log_determinant += log(root[i, i]);
    }
    for (r in 1:q) {
      real effect = factor[r, 1] * a[1];
      for (c in 2:r) effect += factor[r, c] * a[c];
      effects[(r - 1) * J + j] = effect;
    }
  }
  return (effects, -log_determinant - 0.5 * squares);
}

/**
 * The global values, then every term's effects, then every term's covariance factor.
 *
 * The frame moves the working response w, to which the effects are fitted, from base + residual
 * to base + rise + gain * residual, and so multiplies its noise by the gain.
 *
 * @param coupling how coefficients and earlier terms' effects lower the score, in CSR form. Two
 *   blocks of columns follow the factors': that of the base, and those of the levels that rise.
 * @param sharpness the share of the noise variance that is fixed, then that of each of `variances`
 */
tuple(vector, real) place_groups(vector globals, vector u, vector variances, vector rise,
                                 real log_gain, int factors, array[,] int term,
                                 data vector information, data vector score_at_zero,
                                 data vector coupling, array[] int column, array[] int row_start,
                                 data matrix sharpness) {
  int n_globals = size(globals);
  if (size(term) == 0) return (globals, 0.0);
  int last = size(u) + factors;
  vector[last + 1 + size(rise)] value;
  value[1:n_globals] = globals;
  value[last + 1] = expm1(log_gain);
  for (k in 1:size(rise)) value[last + 1 + k] = -rise[k];
  real log_density = 0;
  for (t in 1:size(term)) {
    int q = term[t, TERM_EFFECTS()];
    int count = term[t, TERM_LEVELS()] * q;
    int first = term[t, TERM_FIRST_EFFECT()];
    matrix[q, q] factor
      = covariance_factor(globals, term[t, TERM_FIRST_SD()], q, term[t, TERM_CORRELATED()]);
    for (k in 0:(q * q - 1)) {
      value[size(u) + term[t, TERM_FIRST_FACTOR()] + k] = factor[k %/% q + 1, k % q + 1];
    }
    if (count == 0) continue;  // A surrogate has integrated these effects out.
    real gain = exp(term[t, TERM_FRAMED()] * log_gain);
    vector[count] score;
    for (i in 1:count) {
      int row = first - n_globals + i - 1;
      score[i] = gain * score_at_zero[row];
      for (k in row_start[row]:(row_start[row + 1] - 1)) score[i] -= coupling[k] * value[column[k]];
    }
    real noise = sharpness[t, 1];
    for (v in 1:size(variances)) noise += sharpness[t, 1 + v] * variances[v];
    tuple(vector[count], real) effects
      = group_effects(segment(u, first, count), factor,
                      segment(information, term[t, TERM_FIRST_INFORMATION()], count * q), score,
                      inv(noise * square(gain)));
    value[first:(first + count - 1)] = effects.1;
    log_density += effects.2;
  }
  return (head(value, last), log_density);
}
