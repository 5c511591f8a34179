// Student-t regression cut to [lower, upper]. Parameters: mu, sigma, nu.
// y's columns: lower, upper, then the value or an interval's ends.
functions {
#include "include/core.stan"
#include "include/student_tails.stan"

  real log_likelihood(int kind, data matrix y, data vector weight, array[] vector eta,
                      array[] int used, array[] int link) {
    int n = rows(y);
    vector[n] mu = broadcast(natural(eta, used, link, 1), n);
    vector[used[2]] sigma = natural(eta, used, link, 2);
    vector[used[3]] nu = natural(eta, used, link, 3);
    vector[used[3]] log_beta = lbeta(nu / 2, 0.5);
    int alike = max(used) == 1 && min(y[:, 1]) == max(y[:, 1]) && min(y[:, 2]) == max(y[:, 2]);
    vector[alike ? 1 : n] log_kept;
    for (i in 1:size(log_kept)) {
      log_kept[i] = log_student_interval(mu[i], at(sigma, i), at(nu, i), at(log_beta, i),
                                         y[i, 1], y[i, 2]);
    }
    real total = -weighted_sum(weight, log_kept);
    if (kind == interval()) {
      for (i in 1:n) {
        total += weight[i] * log_student_interval(mu[i], at(sigma, i), at(nu, i), at(log_beta, i),
                                                  y[i, 3], y[i, 4]);
      }
      return total;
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
