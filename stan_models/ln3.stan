// Three-parameter lognormal regression: log(y - threshold) is normal(mu, sigma).
// Parameters: mu, sigma, and the gap from the threshold up to the edge that the data set for it.
// y's columns: the value, or an interval's ends, above that edge.
functions {
#include "include/core.stan"
#include "include/normal_tails.stan"

  real log_likelihood(int kind, data matrix y, data vector weight, array[] vector eta,
                      array[] int used, array[] int link) {
    int n = rows(y);
    vector[n] mu = broadcast(own(eta, used, 1), n);
    vector[used[2]] sigma = natural(eta, used, link, 2);
    vector[n] gap = broadcast(natural(eta, used, link, 3), n);
    if (kind == interval()) {
      vector[n] each;
      for (i in 1:n) {
        real low = y[i, 1] + gap[i] > 0 ? log(y[i, 1] + gap[i]) : negative_infinity();
        real high = is_inf(y[i, 2]) ? y[i, 2] : log(y[i, 2] + gap[i]);
        each[i] = log_normal_interval(mu[i], at(sigma, i), low, high);
      }
      return dot_product(weight, each);
    }
    vector[n] logged = log(y[:, 1] + gap);
    vector[n] residual = logged - mu;
    return -0.5 * weighted_squares(weight, residual, sigma) - dot_product(weight, logged)
           - weighted_sum(weight, log_inverse_link(own(eta, used, 2), link[2]))
           - 0.5 * log(2 * pi()) * sum(weight);
  }
}
#include "include/regression.stan"
