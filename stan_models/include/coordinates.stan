/** Map a free value into (low, high), with 0 going to start. Returns it and the log Jacobian. */
tuple(real, real) constrain(real free, real low, data real high, data real start) {
  if (is_inf(high)) return (low + start * exp(free), free);
  if (is_inf(low)) return (high - start * exp(-free), -free);
  real place = free + start;
  return (low + (high - low) * inv_logit(place),
          log(high - low) + log_inv_logit(place) + log1m_inv_logit(place));
}

/**
 * The mean and log sd of log(y - threshold), from a few weighted nodes that stand for y.
 * Coefficients and scales taken relative to these have no ridge with the threshold.
 */
vector log_excess_moments(vector log_gap, data vector node, data vector share) {
  vector[size(node)] logged = log(node + exp(log_gap));
  real centre = dot_product(share, logged);
  return [centre, 0.5 * log(dot_product(share, square(logged - centre)))]';
}
