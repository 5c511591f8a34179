// Beta-rectangular regression (Hahn 2008): uniform with probability theta, otherwise beta.
// Parameters: mu, phi, theta. mu is the mean of the beta part only.
functions {
#include "include/core.stan"
#include "include/beta.stan"
#include "include/mixture.stan"

  array[] vector components(int kind, data matrix y, array[] vector eta, array[] int used,
                            array[] int link) {
    int n = rows(y);
    array[2] vector[n] joint;
    joint[1] = broadcast(log_inverse_link_rest(own(eta, used, THETA()), link[THETA()]), n)
               + beta_rows(kind, y, own(eta, used, MU()), link[MU()],
                           natural(eta, used, link, PHI()));
    joint[2] = broadcast(log_inverse_link(own(eta, used, THETA()), link[THETA()]), n);
    if (kind == KIND_EXACT()) {
      joint[2] -= y[:, Y_LOG_WIDTH()];
    } else {
      joint[2] += log_inv_logit(y[:, Y_LOGIT_HIGH()]) + log1m_inv_logit(y[:, Y_LOGIT_LOW()])
                  + log1m_exp(y[:, Y_LOGIT_LOW()] - y[:, Y_LOGIT_HIGH()]);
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
