// Beta regression with mass theta on one bound or both (Ospina and Ferrari 2010).
// Parameters: mu, phi, theta and, with two masses, the upper one's share p.
functions {
#include "include/core.stan"
#include "include/beta.stan"
#include "include/masses.stan"

  vector log_intervals(data matrix y, array[] vector eta, array[] int used, array[] int link) {
    int n = rows(y);
    vector[n] inside = broadcast(log_inverse_link_rest(own(eta, used, THETA()), link[THETA()]), n)
                       + beta_rows(KIND_INTERVAL(), y, own(eta, used, MU()), link[MU()],
                                   natural(eta, used, link, PHI()));
    vector[n] log_lower = broadcast(log_inverse_link(own(eta, used, THETA()), link[THETA()]), n);
    vector[n] log_upper = log_lower;
    if (size(link) == P()) {
      log_lower += broadcast(log_inverse_link_rest(own(eta, used, P()), link[P()]), n);
      log_upper += broadcast(log_inverse_link(own(eta, used, P()), link[P()]), n);
    }
    return intervals_with_masses(y, inside, log_lower, log_upper);
  }

  real log_likelihood(int kind, data matrix y, data vector weight, array[] vector eta,
                      array[] int used, array[] int link) {
    if (kind == KIND_INTERVAL()) return dot_product(weight, log_intervals(y, eta, used, link));
    int both = size(link) == P();
    if (kind == KIND_AT_LOWER() || kind == KIND_AT_UPPER()) {
      real total = weighted_sum(weight, log_inverse_link(own(eta, used, THETA()), link[THETA()]));
      if (!both) return total;
      if (kind == KIND_AT_UPPER()) {
        return total + weighted_sum(weight, log_inverse_link(own(eta, used, P()), link[P()]));
      }
      return total + weighted_sum(weight, log_inverse_link_rest(own(eta, used, P()), link[P()]));
    }
    vector[used[PHI()]] phi = natural(eta, used, link, PHI());
    vector[used[THETA()]] log_inside
      = log_inverse_link_rest(own(eta, used, THETA()), link[THETA()]);
    return weighted_sum(weight, log_inside)
           + beta_total(kind, y, weight, own(eta, used, MU()), link[MU()], phi);
  }
}
#include "include/regression.stan"
