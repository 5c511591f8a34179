// Normal regression cut to [lower, upper]. Parameters: mu, sigma.
// y's columns: lower, upper, then the mean and variance of the values that share an exact row,
// or an interval's ends.
functions {
#include "include/core.stan"
#include "include/normal_tails.stan"
#include "include/normal_mass.stan"

  real log_likelihood(int kind, data matrix y, data vector weight, array[] vector eta,
                      array[] int used, array[] int link) {
    vector[used[1]] mu = natural(eta, used, link, 1);
    vector[used[2]] sigma = natural(eta, used, link, 2);
    real total = -log_kept(y[:, 1], y[:, 2], weight, mu, sigma);
    if (kind == interval()) {
      for (i in 1:rows(y)) {
        total += weight[i] * log_normal_interval(at(mu, i), at(sigma, i), y[i, 3], y[i, 4]);
      }
      return total;
    }
    vector[rows(y)] residual = y[:, 3] - broadcast(mu, rows(y));
    vector[used[2]] log_sigma = log_inverse_link(own(eta, used, 2), link[2]);
    if (max(y[:, 4]) > 0) {
      vector[used[2]] precision = inv_square(sigma);
      total -= 0.5 * weighted_sum(weight .* y[:, 4], precision);
    }
    return total - 0.5 * weighted_squares(weight, residual, sigma)
           - weighted_sum(weight, log_sigma) - 0.5 * log(2 * pi()) * sum(weight);
  }
}
#include "include/regression.stan"
