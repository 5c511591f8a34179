// Three-parameter lognormal regression: log(y - threshold) is normal(mu, sigma).
// Parameters: mu, sigma, and the gap from the threshold up to the edge that the data set for it.
// y is measured from that edge.
functions {
#include "include/core.stan"
#include "include/normal_tails.stan"

  real log_likelihood(int kind, data matrix y, data vector weight, array[] vector eta,
                      array[] int used, array[] int link) {
    int n = rows(y);
    vector[n] mu = broadcast(own(eta, used, MU()), n);
    vector[used[SIGMA()]] sigma = natural(eta, used, link, SIGMA());
    vector[n] gap = broadcast(natural(eta, used, link, THRESHOLD()), n);
    if (kind == KIND_INTERVAL()) {
      vector[n] each;
      for (i in 1:n) {
        real low = y[i, Y_LOW()] + gap[i] > 0 ? log(y[i, Y_LOW()] + gap[i])
                                              : negative_infinity();
        real high = is_inf(y[i, Y_HIGH()]) ? y[i, Y_HIGH()] : log(y[i, Y_HIGH()] + gap[i]);
        each[i] = log_normal_interval(mu[i], at(sigma, i), low, high);
      }
      return dot_product(weight, each);
    }
    vector[n] logged = log(y[:, Y_LOW()] + gap);
    vector[n] residual = logged - mu;
    return -0.5 * weighted_squares(weight, residual, sigma) - dot_product(weight, logged)
           - weighted_sum(weight, log_inverse_link(own(eta, used, SIGMA()), link[SIGMA()]))
           - 0.5 * log(2 * pi()) * sum(weight);
  }
}
#include "include/regression.stan"
