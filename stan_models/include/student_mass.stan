#include "include/student_tails.stan"

/** The weighted sum of log P(low < Y < high) for Y ~ student_t(nu, mu, sigma). */
real log_kept(data vector low, data vector high, data vector weight, vector mu, vector sigma,
              vector nu, vector log_beta) {
  if (is_inf(low[1]) && is_inf(high[1])) return 0;
  int n = size(weight);
  if (size(sigma) == 1 && size(nu) == 1 && min(low) == max(low) && min(high) == max(high)) {
    real centre = (max(mu) + min(mu)) / 2;
    real half = (max(mu) - min(mu)) / 2;
    if (size(mu) == 1) {
      return sum(weight) * log_student_interval(centre, sigma[1], nu[1], log_beta[1], low[1], high[1]);
    }
    // The rows differ only in mu, and the function is analytic in it, so a short Chebyshev series
    // holds it to ten digits. That costs a tenth of a continued fraction for every row.
    real needed = 3 + 23 / asinh(fmin(sqrt(nu[1]), 2.5) * sigma[1] / half);
    int terms = 4;
    while (terms < needed && terms < 160) terms += 1;
    if (half > 1e-3 * sigma[1] && terms >= needed && 2 * terms < n) {
      vector[terms] at_nodes;
      for (k in 1:terms) {
        at_nodes[k] = log_student_interval(centre + half * cos(pi() * (k - 0.5) / terms), sigma[1],
                                           nu[1], log_beta[1], low[1], high[1]);
      }
      vector[terms] series = chebyshev_transform(terms) * at_nodes;
      if (abs(series[terms]) + abs(series[terms - 1]) < 1e-9) {
        vector[n] x = (mu - centre) / half;
        return chebyshev_sum(weight, x, series);
      }
    }
  }
  vector[n] each;
  for (i in 1:n) {
    each[i] = log_student_interval(at(mu, i), at(sigma, i), at(nu, i), at(log_beta, i), low[i], high[i]);
  }
  return dot_product(weight, each);
}

/** The matrix from a function's values at the Chebyshev nodes to its series. */
matrix chebyshev_transform(int terms) {
  matrix[terms, terms] transform;
  for (k in 1:terms) {
    real x = cos(pi() * (k - 0.5) / terms);
    transform[1, k] = 1;
    transform[2, k] = x;
    for (j in 3:terms) transform[j, k] = 2 * x * transform[j - 1, k] - transform[j - 2, k];
    transform[1, k] = 0.5;
  }
  return 2 * transform / terms;
}

/** The weighted sum of a Chebyshev series over x in [-1, 1]. */
real chebyshev_sum(data vector weight, vector x, vector series) {
  vector[size(x)] twice = 2 * x;
  vector[size(x)] before = x;
  vector[size(x)] last = twice .* x - 1;
  real total = series[1] * sum(weight) + series[2] * dot_product(weight, before)
               + series[3] * dot_product(weight, last);
  for (j in 4:size(series)) {
    vector[size(x)] next = twice .* last - before;
    total += series[j] * dot_product(weight, next);
    before = last;
    last = next;
  }
  return total;
}
