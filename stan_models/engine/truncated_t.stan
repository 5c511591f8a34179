// Student-t regression cut to [lower, upper]. Parameters: mu, sigma, nu.
functions {
#include "include/core.stan"
#include "include/student_mass.stan"

  /** Past this nu the t is all but normal, and its tail's continued fraction is slow. */
  vector degrees(array[] vector eta, array[] int used, array[] int link) {
    return fmin(natural(eta, used, link, NU()), 1e5);
  }

  vector log_intervals(data matrix y, array[] vector eta, array[] int used, array[] int link) {
    vector[used[MU()]] mu = natural(eta, used, link, MU());
    vector[used[SIGMA()]] sigma = natural(eta, used, link, SIGMA());
    vector[used[NU()]] nu = degrees(eta, used, link);
    vector[used[NU()]] log_beta = lbeta(nu / 2, 0.5);
    array[size(nu) == 1 ? 2 : 0] vector[100] ratio;
    if (size(nu) == 1) ratio = student_series(nu[1]);
    vector[rows(y)] each;
    for (i in 1:rows(y)) {
      each[i] = log_student_kept(at(mu, i), at(sigma, i), at(nu, i), at(log_beta, i), ratio,
                                 y[i, Y_LOW()], y[i, Y_HIGH()])
                - log_student_kept(at(mu, i), at(sigma, i), at(nu, i), at(log_beta, i), ratio,
                                   y[i, Y_LOWER()], y[i, Y_UPPER()]);
    }
    return each;
  }

  real log_likelihood(int kind, data matrix y, data vector weight, array[] vector eta,
                      array[] int used, array[] int link) {
    int n = rows(y);
    vector[used[MU()]] location = natural(eta, used, link, MU());
    vector[n] mu = broadcast(location, n);
    vector[used[SIGMA()]] sigma = natural(eta, used, link, SIGMA());
    vector[used[NU()]] nu = degrees(eta, used, link);
    vector[used[NU()]] log_beta = lbeta(nu / 2, 0.5);
    real total
      = -log_kept(y[:, Y_LOWER()], y[:, Y_UPPER()], weight, location, sigma, nu, log_beta);
    if (kind == KIND_INTERVAL()) {
      return total
             + log_kept(y[:, Y_LOW()], y[:, Y_HIGH()], weight, location, sigma, nu, log_beta);
    }
    vector[used[NU()]] log_constant = log_beta + 0.5 * log(nu);
    vector[used[NU()]] power = 0.5 * (nu + 1);
    vector[used[SIGMA()]] log_sigma = log(sigma);
    vector[n] bulge
      = log1p(square((y[:, Y_LOW()] - mu) ./ broadcast(sigma, n)) ./ broadcast(nu, n));
    return total - weighted_sum(weight, log_constant) - weighted_sum(weight, log_sigma)
           - dot_product(weight, broadcast(power, n) .* bulge);
  }
}
#include "include/regression.stan"
