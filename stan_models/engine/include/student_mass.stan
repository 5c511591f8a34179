#include "include/student_tails.stan"
#include "include/chebyshev.stan"

/** The ratios of successive terms of the two power series of a t's tail, DLMF 8.17.8. */
array[] vector student_series(real nu) {
  array[2] vector[100] ratio;
  real half = nu / 2;
  for (k in 1:100) {
    real top = half + (k - 0.5);
    ratio[1, k] = top / (k + 0.5);
    ratio[2, k] = top / (half + k);
  }
  return ratio;
}

/** P(T > z) to 14 decimal places, or -1 where the series are too short. */
real student_tail(real z, real nu, real log_beta, array[] vector ratio) {
  real relative = square(z) / nu;
  int central = relative < 1 && z > -5 && z < 5;
  real x = (central ? relative : 1) / (1 + relative);
  real term = z / sqrt(nu) * exp(-0.5 * (nu + 1) * log1p(relative) - log_beta);
  if (!central) term /= nu;
  real total = term;
  for (k in 1:size(ratio[1])) {
    term *= x * ratio[2 - central, k];
    total += term;
    if (term < 1e-15 && term > -1e-15) return central ? 0.5 - total : (z < 0) + total;
  }
  return -1;
}

/** log_student_interval, by the much quicker series where enough probability is kept. */
real log_student_kept(real mu, real sigma, real nu, real log_beta, array[] vector ratio,
                      data real low, data real high) {
  if (size(ratio) > 0) {
    real above_low = is_inf(low) ? 1 : student_tail((low - mu) / sigma, nu, log_beta, ratio);
    real above_high = is_inf(high) ? 0 : student_tail((high - mu) / sigma, nu, log_beta, ratio);
    real kept = above_low - above_high;
    if (above_high >= 0 && kept > 1e-3) return log(kept);
  }
  return log_student_interval(mu, sigma, nu, log_beta, low, high);
}

/** The weighted sum of log P(low < Y < high) for Y ~ student_t(nu, mu, sigma). */
real log_kept(data vector low, data vector high, data vector weight, vector mu, vector sigma,
              vector nu, vector log_beta) {
  int n = size(weight);
  int alike = size(sigma) == 1 && size(nu) == 1 && min(low) == max(low) && min(high) == max(high);
  if (alike && (size(mu) == 1 || (is_inf(low[1]) && is_inf(high[1])))) {
    return sum(weight) * log_student_interval(mu[1], sigma[1], nu[1], log_beta[1], low[1], high[1]);
  }
  array[size(nu) == 1 ? 2 : 0] vector[100] ratio;
  if (size(nu) == 1) ratio = student_series(nu[1]);
  if (alike) {
    // The rows differ only in mu, and the function is analytic in it, so a short Chebyshev series
    // holds it to ten digits.
    real centre = (max(mu) + min(mu)) / 2;
    real half = (max(mu) - min(mu)) / 2;
    real needed = 3 + 23 * inv(asinh(fmin(sqrt(nu[1]), 2.5) * sigma[1] / (half + 1e-9 * sigma[1])));
    int terms = 4;
    while (terms < needed && terms < 100) terms += 1;
    if (half > 1e-3 * sigma[1] && terms >= needed && 2 * terms < n) {
      vector[terms] at_nodes;
      for (k in 1:terms) {
        at_nodes[k] = log_student_kept(centre + half * cos(pi() * (k - 0.5) / terms), sigma[1],
                                       nu[1], log_beta[1], ratio, low[1], high[1]);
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
    each[i] = log_student_kept(at(mu, i), at(sigma, i), at(nu, i), at(log_beta, i), ratio, low[i],
                               high[i]);
  }
  return dot_product(weight, each);
}
