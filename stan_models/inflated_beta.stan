// Beta regression with mass theta on one bound or both (Ospina and Ferrari 2010).
// Parameters: mu, phi, theta and, with two masses, the upper one's share p.
functions {
#include "include/core.stan"
#include "include/beta.stan"
#include "include/masses.stan"

  real log_likelihood(int kind, data matrix y, data vector weight, array[] vector eta,
                      array[] int used, array[] int link) {
    int both = size(link) == 4;
    if (kind == at_lower() || kind == at_upper()) {
      real total = weighted_sum(weight, log_inverse_link(own(eta, used, 3), link[3]));
      if (!both) return total;
      if (kind == at_upper()) {
        return total + weighted_sum(weight, log_inverse_link(own(eta, used, 4), link[4]));
      }
      return total + weighted_sum(weight, log_inverse_link_rest(own(eta, used, 4), link[4]));
    }
    vector[used[2]] phi = natural(eta, used, link, 2);
    vector[used[3]] log_inside = log_inverse_link_rest(own(eta, used, 3), link[3]);
    if (kind == exact()) {
      return weighted_sum(weight, log_inside)
             + beta_total(kind, y, weight, own(eta, used, 1), link[1], phi);
    }
    int n = rows(y);
    vector[n] inside = broadcast(log_inside, n)
                       + beta_rows(kind, y, own(eta, used, 1), link[1], phi);
    vector[n] log_lower = broadcast(log_inverse_link(own(eta, used, 3), link[3]), n);
    vector[n] log_upper = log_lower;
    if (both) {
      log_lower += broadcast(log_inverse_link_rest(own(eta, used, 4), link[4]), n);
      log_upper += broadcast(log_inverse_link(own(eta, used, 4), link[4]), n);
    }
    return intervals_with_masses(y, weight, inside, log_lower, log_upper);
  }
}
#include "include/regression.stan"
