// Three-parameter lognormal regression: log(y - threshold) is normal(mu, sigma).
// Parameters: mu, sigma, and one that gives the threshold; see `gaps`.
functions {
#include "include/core.stan"

  /**
   * How far each row's threshold lies under the origin from which y is measured.
   *
   * With the log link, the origin is the edge that the data set. A pooled threshold is relative to
   * exp(mu): with the logit link it lies above a floor, and with the identity link the origin is 0.
   */
  vector gaps(int n, array[] vector eta, array[] int used, array[] int link) {
    if (link[THRESHOLD()] == LINK_LOG()) return broadcast(natural(eta, used, link, THRESHOLD()), n);
    vector[used[THRESHOLD()]] ratio = exp(own(eta, used, THRESHOLD()));
    if (link[THRESHOLD()] == LINK_IDENTITY()) ratio -= 1;
    return -exp(broadcast(own(eta, used, MU()), n)) .* broadcast(ratio, n);
  }

  vector log_intervals(data matrix y, array[] vector eta, array[] int used, array[] int link) {
    int n = rows(y);
    vector[used[SIGMA()]] sigma = natural(eta, used, link, SIGMA());
    vector[n] gap = gaps(n, eta, used, link);
    vector[n] each = rep_vector(negative_infinity(), n);
    for (i in 1:n) {
      if (y[i, Y_HIGH()] + gap[i] <= 0) continue;
      real low = y[i, Y_LOW()] + gap[i] > 0 ? log(y[i, Y_LOW()] + gap[i]) : negative_infinity();
      real high = is_inf(y[i, Y_HIGH()]) ? y[i, Y_HIGH()] : log(y[i, Y_HIGH()] + gap[i]);
      each[i] = log_normal_interval(eta[MU(), min(i, used[MU()])], at(sigma, i), low, high);
    }
    return each;
  }

  real log_likelihood(int kind, data matrix y, data vector weight, array[] vector eta,
                      array[] int used, array[] int link) {
    if (kind == KIND_INTERVAL()) return dot_product(weight, log_intervals(y, eta, used, link));
    int n = rows(y);
    vector[used[SIGMA()]] sigma = natural(eta, used, link, SIGMA());
    vector[n] excess = y[:, Y_LOW()] + gaps(n, eta, used, link);
    if (min(excess) <= 0) return negative_infinity();
    vector[n] logged = log(excess);
    vector[n] residual = logged - broadcast(own(eta, used, MU()), n);
    return -0.5 * weighted_squares(weight, residual, sigma) - dot_product(weight, logged)
           - weighted_sum(weight, log_inverse_link(own(eta, used, SIGMA()), link[SIGMA()]))
           - 0.5 * log(2 * pi()) * sum(weight);
  }
}
#include "include/regression.stan"
