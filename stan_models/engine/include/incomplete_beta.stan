/**
 * log I_x(a, b), the beta CDF, by the continued fraction DLMF 8.17.22.
 * Written out so that autodiff gives the shape gradients, which Stan's own inc_beta gets wrong
 * in the tails. Quick for x < (a + 1) / (a + b + 2).
 */
real log_lower_tail(real a, real b, real x, real log_x, real log1m_x, real log_beta) {
  real both = a + b;
  real after = a + 1;
  // The numerators and denominators of the last two convergents.
  real top_even = 1, top_odd = 1, bottom_even = 1, bottom_odd = 1 - both * x / after;
  real fraction = inv(bottom_odd);
  int at_least = 0;
  for (m in 1:20000) {
    real ratio = x / (after + 1);
    real even = m * (b - m) * ratio / after;
    after += 2;
    real odd = (-m - a) * (both + m) * ratio / after;
    top_even = fma(even, top_even, top_odd);
    bottom_even = fma(even, bottom_even, bottom_odd);
    top_odd = fma(odd, top_odd, top_even);
    bottom_odd = fma(odd, bottom_odd, bottom_even);
    real before = fraction;
    fraction = top_odd / bottom_odd;
    real change = fraction / before;
    if (m % 8 == 0) {
      top_even /= bottom_odd;
      bottom_even /= bottom_odd;
      top_odd = fraction;
      bottom_odd = 1;
    }
    // At a whole b the fraction ends early, but its derivative does not.
    if (b > m - 1e-3 && b < m + 1e-3) at_least = m + 40;
    if (is_nan(change) || (m >= at_least && change > 1 - 1e-13 && change < 1 + 1e-13)) break;
  }
  return a * log_x + b * log1m_x - log_beta + log(fraction / a);
}
