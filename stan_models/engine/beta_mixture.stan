// A finite mixture of betas. Parameters: mu, phi and a stick for each component; the last has
// no stick. A stick is the component's share of the weight that the earlier ones leave.
functions {
#include "include/core.stan"
#include "include/beta.stan"
#include "include/mixture.stan"

  array[] vector components(int kind, data matrix y, array[] vector eta, array[] int used,
                            array[] int link) {
    int count = (size(link) + 1) %/% 3;
    array[count] vector[rows(y)] joint;
    real log_left = 0;
    for (k in 1:count) {
      int mu = 3 * k - 2, phi = 3 * k - 1, stick = 3 * k;
      real log_weight = log_left;
      if (k < count) {
        log_weight += log_inv_logit(eta[stick, 1]);
        log_left += log1m_inv_logit(eta[stick, 1]);
      }
      joint[k] = log_weight
                 + beta_rows(kind, y, own(eta, used, mu), link[mu], natural(eta, used, link, phi));
    }
    return joint;
  }

  vector log_intervals(data matrix y, array[] vector eta, array[] int used, array[] int link) {
    return mixed(components(KIND_INTERVAL(), y, eta, used, link));
  }

  real log_likelihood(int kind, data matrix y, data vector weight, array[] vector eta,
                      array[] int used, array[] int link) {
    return mix(y, weight, components(kind, y, eta, used, link));
  }
}
#include "include/regression.stan"
