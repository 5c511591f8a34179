// Student-t regression cut to [lower, upper]. Parameters: mu, sigma, nu.
// y's columns: lower, upper, then the value or an interval's ends.
functions {
#include "include/core.stan"
#include "include/student_mass.stan"

  real log_likelihood(int kind, data matrix y, data vector weight, array[] vector eta,
                      array[] int used, array[] int link) {
    int n = rows(y);
    vector[used[1]] location = natural(eta, used, link, 1);
    vector[n] mu = broadcast(location, n);
    vector[used[2]] sigma = natural(eta, used, link, 2);
    // Past this nu the law is all but normal, and its tail's continued fraction is slow.
    vector[used[3]] nu = fmin(natural(eta, used, link, 3), 1e5);
    vector[used[3]] log_beta = lbeta(nu / 2, 0.5);
    real total = -log_kept(y[:, 1], y[:, 2], weight, location, sigma, nu, log_beta);
    if (kind == interval()) {
      return total + log_kept(y[:, 3], y[:, 4], weight, location, sigma, nu, log_beta);
    }
    vector[used[3]] log_constant = log_beta + 0.5 * log(nu);
    vector[used[3]] power = 0.5 * (nu + 1);
    vector[used[2]] log_sigma = log(sigma);
    vector[n] bulge = log1p(square((y[:, 3] - mu) ./ broadcast(sigma, n)) ./ broadcast(nu, n));
    return total - weighted_sum(weight, log_constant) - weighted_sum(weight, log_sigma)
           - dot_product(weight, broadcast(power, n) .* bulge);
  }
}
#include "include/regression.stan"
