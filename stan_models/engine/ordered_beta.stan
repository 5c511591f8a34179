// Ordered beta regression (Kubinec 2023): one predictor sets the masses on both bounds and the
// beta between them. Parameters: mu, phi, cut_lower, cut_upper.
functions {
#include "include/core.stan"
#include "include/beta.stan"
#include "include/masses.stan"

  /** The difference of two logistic CDFs, as a product that cannot cancel. */
  vector log_inside(vector place, real cut_lower, real cut_upper) {
    return log1m_exp(cut_lower - cut_upper)
           - (log1p_exp(cut_lower - place) + log1p_exp(place - cut_upper));
  }

  vector log_intervals(data matrix y, array[] vector eta, array[] int used, array[] int link) {
    vector[used[MU()]] place = own(eta, used, MU());
    real cut_lower = eta[CUT_LOWER(), 1], cut_upper = eta[CUT_UPPER(), 1];
    vector[rows(y)] inside
      = broadcast(log_inside(place, cut_lower, cut_upper), rows(y))
        + beta_rows(KIND_INTERVAL(), y, place, link[MU()], natural(eta, used, link, PHI()));
    return intervals_with_masses(y, inside, log_inv_logit(cut_lower - place),
                                 log_inv_logit(place - cut_upper));
  }

  real log_likelihood(int kind, data matrix y, data vector weight, array[] vector eta,
                      array[] int used, array[] int link) {
    if (kind == KIND_INTERVAL()) return dot_product(weight, log_intervals(y, eta, used, link));
    vector[used[MU()]] place = own(eta, used, MU());
    real cut_lower = eta[CUT_LOWER(), 1], cut_upper = eta[CUT_UPPER(), 1];
    if (kind == KIND_AT_LOWER()) return weighted_sum(weight, log_inv_logit(cut_lower - place));
    if (kind == KIND_AT_UPPER()) return weighted_sum(weight, log_inv_logit(place - cut_upper));
    return weighted_sum(weight, log_inside(place, cut_lower, cut_upper))
           + beta_total(kind, y, weight, place, link[MU()], natural(eta, used, link, PHI()));
  }
}
#include "include/regression.stan"
