/**
 * The weighted sum of log P(low < Y < high) for Y ~ normal(mu, sigma).
 * Vector erfc serves all rows that keep enough probability; the rest take the stable route.
 */
real log_kept(data vector low, data vector high, data vector weight, vector mu, vector sigma) {
  int n = size(weight);
  // A bound nine sigmas from every mean cuts nothing that a double can hold.
  real reach = 9 * max(sigma);
  int cuts_low = max(low) > min(mu) - reach;
  int cuts_high = min(high) < max(mu) + reach;
  if (!cuts_low && !cuts_high) return 0;
  vector[size(sigma)] unit = sqrt(0.5) ./ sigma;
  vector[n] twice;
  if (cuts_low) {
    twice = erfc((low - broadcast(mu, n)) .* broadcast(unit, n));
    if (cuts_high) twice -= erfc((high - broadcast(mu, n)) .* broadcast(unit, n));
  } else {
    twice = erfc((broadcast(mu, n) - high) .* broadcast(unit, n));
  }
  real total = -log2() * sum(weight);
  for (i in 1:n) {
    if (twice[i] < 1e-4) {
      twice[i] = 2;
      total += weight[i] * log_normal_interval(at(mu, i), at(sigma, i), low[i], high[i]);
    }
  }
  return total + dot_product(weight, log(twice));
}
