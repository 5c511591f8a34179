#include "include/incomplete_beta.stan"

// Each function takes log_beta = lbeta(nu / 2, 1 / 2), which rows with the same nu share.

/** log P(T > z). */
real log_student_tail(real z, real nu, real log_beta) {
  real ratio = square(z) / nu;
  real log_x = -log1p(ratio);
  if (ratio < 1e-10 / (nu + 1)) return log(0.5 - z * exp(-log_beta) / sqrt(nu));
  real log1m_x = log(ratio) + log_x;
  if (ratio > 3 / (nu + 2)) {
    real beyond = log_lower_tail(nu / 2, 0.5, exp(log_x), log_x, log1m_x, log_beta) - log2();
    return z > 0 ? beyond : log1m_exp(beyond);
  }
  real within = exp(log_lower_tail(0.5, nu / 2, exp(log1m_x), log1m_x, log_x, log_beta));
  return log(z > 0 ? 1 - within : 1 + within) - log2();
}

/** log P(low < Y < high) for Y ~ student_t(nu, mu, sigma). Either end may be infinite. */
real log_student_interval(real mu, real sigma, real nu, real log_beta, data real low,
                          data real high) {
  if (is_inf(low)) return is_inf(high) ? 0 : log_student_tail((mu - high) / sigma, nu, log_beta);
  if (is_inf(high)) return log_student_tail((low - mu) / sigma, nu, log_beta);
  real middle = abs((low + high) / 2 - mu) / sigma;
  real half = (high - low) / (2 * sigma);
  if (half * (nu + 1) * (middle + 2) < 0.01 * (nu + square(middle))) {
    vector[2] node = middle + half / sqrt(3) * [-1, 1]';
    return log(half) - log_beta - 0.5 * log(nu)
           + log_sum_exp(-0.5 * (nu + 1) * log1p(square(node) / nu));
  }
  return log_diff_exp(log_student_tail(middle - half, nu, log_beta),
                      log_student_tail(middle + half, nu, log_beta));
}
