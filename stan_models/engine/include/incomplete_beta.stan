/**
 * log I_x(a, b), the beta CDF, by the continued fraction DLMF 8.17.22.
 * Written out so that autodiff gives the shape gradients, which Stan's own inc_beta gets wrong
 * in the tails. Quick for x < (a + 1) / (a + b + 2).
 */
real log_lower_tail(real a, real b, real x, real log_x, real log1m_x, real log_beta) {
  real both = a + b;
  real c = 1;
  real d = inv(1 - both * x / (a + 1));
  real fraction = d;
  int at_least = 0;
  for (m in 1:20000) {
    real middle = a + 2 * m;
    real ratio = x / middle;
    real even = m * (b - m) * ratio / (middle - 1);
    d = inv(1 + even * d);
    c = 1 + even / c;
    fraction *= c * d;
    real odd = (a + m) * (both + m) * ratio / (middle + 1);
    d = inv(1 - odd * d);
    c = 1 - odd / c;
    real change = c * d;
    fraction *= change;
    // At a whole b the fraction ends early, but its derivative does not.
    if (b > m - 1e-3 && b < m + 1e-3) at_least = m + 40;
    if (is_nan(change) || (m >= at_least && change > 1 - 1e-13 && change < 1 + 1e-13)) break;
  }
  return a * log_x + b * log1m_x - log_beta + log(fraction / a);
}
