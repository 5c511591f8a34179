// Normal regression cut to [lower, upper]. Parameters: mu, sigma.
functions {
#include "include/core.stan"
#include "include/normal_mass.stan"

  vector log_intervals(data matrix y, array[] vector eta, array[] int used, array[] int link) {
    vector[used[MU()]] mu = natural(eta, used, link, MU());
    vector[used[SIGMA()]] sigma = natural(eta, used, link, SIGMA());
    vector[rows(y)] each;
    for (i in 1:rows(y)) {
      each[i] = log_normal_interval(at(mu, i), at(sigma, i), y[i, Y_LOW()], y[i, Y_HIGH()])
                - log_normal_interval(at(mu, i), at(sigma, i), y[i, Y_LOWER()], y[i, Y_UPPER()]);
    }
    return each;
  }

  real log_likelihood(int kind, data matrix y, data vector weight, array[] vector eta,
                      array[] int used, array[] int link) {
    vector[used[MU()]] mu = natural(eta, used, link, MU());
    vector[used[SIGMA()]] sigma = natural(eta, used, link, SIGMA());
    real total = -log_kept(y[:, Y_LOWER()], y[:, Y_UPPER()], weight, mu, sigma);
    if (kind == KIND_INTERVAL()) {
      for (i in 1:rows(y)) {
        total += weight[i]
                 * log_normal_interval(at(mu, i), at(sigma, i), y[i, Y_LOW()], y[i, Y_HIGH()]);
      }
      return total;
    }
    vector[rows(y)] residual = y[:, Y_LOW()] - broadcast(mu, rows(y));
    vector[used[SIGMA()]] log_sigma = log_inverse_link(own(eta, used, SIGMA()), link[SIGMA()]);
    if (max(y[:, Y_VARIANCE()]) > 0) {
      vector[used[SIGMA()]] precision = inv_square(sigma);
      total -= 0.5 * weighted_sum(weight .* y[:, Y_VARIANCE()], precision);
    }
    return total - 0.5 * weighted_squares(weight, residual, sigma)
           - weighted_sum(weight, log_sigma) - 0.5 * log(2 * pi()) * sum(weight);
  }
}
#include "include/regression.stan"
