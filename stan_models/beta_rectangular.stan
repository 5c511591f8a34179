// Beta-rectangular regression (Hahn 2008): uniform with probability theta, otherwise beta.
// Parameters: mu, phi, theta. mu is the mean of the beta part only.
functions {
#include "include/core.stan"
#include "include/beta.stan"
#include "include/mixture.stan"

  real log_likelihood(int kind, data matrix y, data vector weight, array[] vector eta,
                      array[] int used, array[] int link) {
    int n = rows(y);
    array[2] vector[n] joint;
    joint[1] = broadcast(log_inverse_link_rest(own(eta, used, 3), link[3]), n)
               + beta_rows(kind, y, own(eta, used, 1), link[1], natural(eta, used, link, 2));
    joint[2] = broadcast(log_inverse_link(own(eta, used, 3), link[3]), n);
    if (kind == exact()) {
      joint[2] -= y[:, 3];
    } else {
      joint[2] += log_inv_logit(y[:, 2]) + log1m_inv_logit(y[:, 1]) + log1m_exp(y[:, 1] - y[:, 2]);
    }
    return mix(y, weight, joint);
  }
}
#include "include/regression.stan"
