/** log P(Z > z), with the asymptotic series where erfc would underflow. */
real log_normal_tail(real z) {
  if (z < 30) return log(0.5 * erfc(z * sqrt(0.5)));
  real r = inv_square(z);
  return -0.5 * square(z) - log(z * sqrt(2 * pi()))
         + log1m(r * (1 - 3 * r * (1 - 5 * r * (1 - 7 * r * (1 - 9 * r)))));
}

/** log P(low < Y < high) for Y ~ normal(mu, sigma). Either end may be infinite. */
real log_normal_interval(real mu, real sigma, real low, real high) {
  if (is_inf(low)) return is_inf(high) ? 0 : log_normal_tail((mu - high) / sigma);
  if (is_inf(high)) return log_normal_tail((low - mu) / sigma);
  // Reflected, so that the interval's middle is at or above the mean.
  real middle = abs((low + high) / 2 - mu) / sigma;
  real half = (high - low) / (2 * sigma);
  if (half * (middle + 2) < 0.01) {
    return log(2 * half) - 0.5 * (square(middle) + square(half) / 3 + log(2 * pi()))
           + log(cosh(middle * half / sqrt(3)));
  }
  return log_diff_exp(log_normal_tail(middle - half), log_normal_tail(middle + half));
}
