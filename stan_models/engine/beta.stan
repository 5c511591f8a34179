// Beta regression (Ferrari and Cribari-Neto 2004). Parameters: mu, phi.
functions {
#include "include/core.stan"
#include "include/beta.stan"

  vector log_intervals(data matrix y, array[] vector eta, array[] int used, array[] int link) {
    return beta_rows(KIND_INTERVAL(), y, own(eta, used, MU()), link[MU()],
                     natural(eta, used, link, PHI()));
  }

  real log_likelihood(int kind, data matrix y, data vector weight, array[] vector eta,
                      array[] int used, array[] int link) {
    return beta_total(kind, y, weight, own(eta, used, MU()), link[MU()],
                      natural(eta, used, link, PHI()));
  }
}
#include "include/regression.stan"
