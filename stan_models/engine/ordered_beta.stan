// Ordered beta regression (Kubinec 2023): one predictor sets the masses on both bounds and the
// beta between them. Parameters: mu, phi, cut_lower, cut_upper.
functions {
#include "include/core.stan"
#include "include/beta.stan"
#include "include/masses.stan"

  real log_likelihood(int kind, data matrix y, data vector weight, array[] vector eta,
                      array[] int used, array[] int link) {
    vector[used[MU()]] place = own(eta, used, MU());
    vector[used[MU()]] below = eta[CUT_LOWER(), 1] - place;
    vector[used[MU()]] above = place - eta[CUT_UPPER(), 1];
    if (kind == KIND_AT_LOWER()) return weighted_sum(weight, log_inv_logit(below));
    if (kind == KIND_AT_UPPER()) return weighted_sum(weight, log_inv_logit(above));
    vector[used[PHI()]] phi = natural(eta, used, link, PHI());
    // The difference of two logistic CDFs, as a product that cannot cancel.
    vector[used[MU()]] log_inside = log1m_exp(eta[CUT_LOWER(), 1] - eta[CUT_UPPER(), 1])
                                 - (log1p_exp(below) + log1p_exp(above));
    if (kind == KIND_EXACT()) {
      return weighted_sum(weight, log_inside)
             + beta_total(kind, y, weight, place, link[MU()], phi);
    }
    vector[rows(y)] inside = broadcast(log_inside, rows(y))
                             + beta_rows(kind, y, place, link[MU()], phi);
    return intervals_with_masses(y, weight, inside, log_inv_logit(below), log_inv_logit(above));
  }
}
#include "include/regression.stan"
