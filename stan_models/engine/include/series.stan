// The Gaussian copula of ar(): the normal scores of the rows' CDFs follow a stationary AR(p) of unit
// variance. Its log density is added to the log-likelihood of independent rows.

/**
 * The companion matrix, the covariance of p successive scores and the sd of the innovations, by the
 * Durbin-Levinson recursion. `free` holds logit((1 + r) / 2) of each partial autocorrelation r.
 */
tuple(matrix, matrix, real) autoregression(vector free) {
  int p = size(free);
  matrix[p, p] companion = rep_matrix(0, p, p);
  matrix[p, p] stationary;
  vector[p + 1] correlation;
  real spread = 1;
  correlation[1] = 1;
  for (k in 1:p) {
    vector[k - 1] before;
    real r = tanh(free[k] / 2);
    correlation[k + 1] = r * square(spread);
    for (j in 1:(k - 1)) before[j] = companion[1, j];
    for (j in 1:(k - 1)) {
      correlation[k + 1] += before[j] * correlation[k + 1 - j];
      companion[1, j] -= r * before[k - j];
    }
    companion[1, k] = r;
    if (k > 1) companion[k, k - 1] = 1;
    spread /= cosh(free[k] / 2);
    for (j in 1:k) {
      stationary[j, k] = correlation[k - j + 1];
      stationary[k, j] = correlation[k - j + 1];
    }
  }
  return (companion, stationary, spread);
}

/** The stated priors of ar[1], ar[2] and so on. Kind 0 is none. */
real autoregression_priors(vector value, array[] int ar, array[] int kind, data matrix arg) {
  if (sum(kind) == 0) return 0;
  vector[size(ar)] free = value[ar];
  matrix[size(free), size(free)] companion = autoregression(free).1;
  real total = 0;
  for (k in 1:size(kind)) {
    if (kind[k] > 0) total += prior_log_density(companion[1, k], kind[k], arg[k]);
  }
  return total;
}

/**
 * Sample the dispersion of the innovations, which the data fix, in place of that of the rows, which
 * grows by 1 / prod(1 - r^2) along a ridge towards a unit root.
 */
vector with_marginal_dispersion(vector value, array[] int ar, int dispersion, data real slope,
                                data real rest) {
  if (dispersion == 0) return value;
  vector[size(value)] moved = value;
  for (j in ar) moved[dispersion] += 2 * slope * log(cosh(value[j] / 2));
  moved[dispersion] -= slope * rest;
  return moved;
}

/** a * b'. The matrices are tiny, so scalar loops run and compile faster than Stan's product. */
matrix times_transposed(matrix a, matrix b) {
  matrix[rows(a), rows(b)] product;
  for (i in 1:rows(a)) {
    for (j in 1:rows(b)) {
      product[i, j] = a[i, 1] * b[j, 1];
      for (k in 2:cols(a)) product[i, j] += a[i, k] * b[j, k];
    }
  }
  return product;
}

/** By squaring. Stan's matrix_power keeps every lower power for its gradient. */
matrix raised(matrix a, int power) {
  if (power == 1) return a;
  matrix[rows(a), rows(a)] turned = a';
  matrix[rows(a), rows(a)] squared = times_transposed(a, turned);
  matrix[rows(a), rows(a)] even = raised(squared, power %/% 2);
  return power % 2 == 1 ? times_transposed(even, turned) : even;
}

/**
 * The normal scores of the CDF at some values of y, each from a tail that keeps its digits.
 *
 * The family's program supplies log_intervals.
 *
 * @param first, last the values' rows in X
 * @param below, above the intervals on either side of each value
 */
vector normal_scores(vector coef, int first, int last, data matrix below, data matrix above,
                     data matrix X, array[,] int span, array[,] int slot_coef,
                     array[] int slot_column, array[] int link) {
  int n = last - first + 1;
  array[size(link)] int used;
  array[size(link)] vector[n] eta;
  for (p in 1:size(link)) {
    used[p] = varies(span[p]) ? n : 1;
    eta[p, 1:used[p]] = predictor(coef, first, last, span[p], X, slot_coef, slot_column);
  }
  vector[n] score = log_intervals(below, eta, used, link);
  for (i in 1:n) {
    if (score[i] < -1e-3) {
      if (!is_inf(score[i])) score[i] = std_normal_log_qf(score[i]);
    } else {
      array[size(link)] vector[1] own;
      for (p in 1:size(link)) own[p, 1] = eta[p, min(i, used[p])];
      real tail = log_intervals(block(above, i, 1, 1, cols(above)), own, rep_array(1, size(link)),
                                link)[1];
      score[i] = is_inf(tail) ? positive_infinity() : -std_normal_log_qf(tail);
    }
  }
  return score;
}

/** The quantile at Phi(v) of a standard normal that is cut to (low, high), of log mass `mass`. */
real truncated_quantile(real v, real low, real high, real mass) {
  int side = low + high > 0 ? -1 : 1;
  real from = side > 0 ? low : -high;
  real log_p = mass + log_normal_tail(-side * v);
  if (!is_inf(from)) log_p = log_sum_exp(log_p, log_normal_tail(-from));
  return side * std_normal_log_qf(log_p);
}

/**
 * The log copula density of some shards, in the form that reduce_sum calls.
 *
 * A Kalman filter carries the last p scores over gaps. A score that is known only to lie in an
 * interval is latent. It is placed within its one-step distribution, so that the latents are close
 * to independent standard normals (Geweke, Hajivassiliou and Keane's separation of variables).
 *
 * @param shard each begins a series, or with p exact rows in a row that an earlier shard counts
 * @param latent none to hold every latent score at its median
 * @param cut for each value of y whose score is needed, the intervals below it and above it
 */
real shards_log_copula(array[,] int shard, int start, int end, vector coef, vector free,
                       vector latent, array[,] int series, data vector weight,
                       data array[] matrix cut, data matrix X, array[,] int span,
                       array[,] int slot_coef, array[] int slot_column, array[] int link) {
  int p = size(free);
  tuple(matrix[p, p], matrix[p, p], real) process = autoregression(free);
  real total = 0;
  for (s in 1:size(shard)) {
    int before = shard[s, PIECE_FIRST_CUT()] - 1;
    int cuts = shard[s, PIECE_LAST_CUT()] - before;
    int offset_in_X = rows(X) - rows(cut[1]) + before;
    vector[cuts] scores = normal_scores(coef, offset_in_X + 1, offset_in_X + cuts,
                                        block(cut[1], before + 1, 1, cuts, cols(cut[1])),
                                        block(cut[2], before + 1, 1, cuts, cols(cut[2])),
                                        X, span, slot_coef, slot_column, link);
    // The mean of the last p scores, and their covariance less the stationary one.
    matrix[1, p] state;
    matrix[p, p] excess;
    vector[p] gain;
    int run = 0;
    for (n in shard[s, PIECE_FIRST_ROW()]:shard[s, PIECE_LAST_ROW()]) {
      int gap = n == shard[s, PIECE_FIRST_ROW()] ? 0 : series[n, SERIES_GAP()];
      run = gap == 1 ? run + 1 : 0;
      real spread = process.3;
      if (run >= p) {
        real expected = process.1[1, 1] * state[1, 1];
        for (k in 2:p) expected += process.1[1, k] * state[1, k];
        for (k in 0:(p - 2)) state[1, p - k] = state[1, p - k - 1];
        state[1, 1] = expected;
      } else {
        if (gap == 0) {
          state = rep_matrix(0, 1, p);
          excess = rep_matrix(0, p, p);
        } else {
          matrix[p, p] move = raised(process.1, gap);
          state = times_transposed(state, move);
          excess = times_transposed(times_transposed(move, excess), move);
        }
        spread = sqrt(1 + excess[1, 1]);
        for (k in 1:p) gain[k] = (excess[k, 1] + process.2[k, 1]) / spread;
        for (k in 1:p) {
          for (j in 1:p) excess[k, j] -= gain[k] * gain[j];
        }
      }
      int low = series[n, SERIES_LOW_CUT()], high = series[n, SERIES_HIGH_CUT()];
      real from = low > 0 ? scores[low - before] : negative_infinity();
      real to = high > 0 ? scores[high - before] : positive_infinity();
      real innovation, log_density;
      if (!(from < to)) {
        innovation = (from - state[1, 1]) / spread;
        log_density = 0.5 * (square(from) - square(innovation)) - log(spread);
      } else {
        real mass = log_normal_interval(state[1, 1], spread, from, to);
        real v = size(latent) > 0 ? latent[series[n, SERIES_LATENT()]] : 0;
        if (is_inf(from) && is_inf(to)) {
          innovation = v;
        } else {
          innovation = truncated_quantile(v, is_inf(from) ? from : (from - state[1, 1]) / spread,
                                          is_inf(to) ? to : (to - state[1, 1]) / spread, mass);
        }
        real zero = 0, one = 1;
        log_density = mass - log_normal_interval(zero, one, from, to);
      }
      if (run >= p) {
        state[1, 1] += spread * innovation;
      } else {
        for (k in 1:p) state[1, k] += gain[k] * innovation;
      }
      if (n >= shard[s, PIECE_FIRST_COUNTED()]) total += weight[n] * log_density;
    }
  }
  return is_nan(total) ? negative_infinity() : total;
}
