// Ordered beta regression (Kubinec 2023): one predictor sets the masses on both bounds and the
// beta between them. Parameters: mu, phi, cut_lower, cut_upper.
functions {
#include "include/core.stan"
#include "include/beta.stan"
#include "include/masses.stan"

  real log_likelihood(int kind, data matrix y, data vector weight, array[] vector eta,
                      array[] int used, array[] int link) {
    vector[used[1]] place = own(eta, used, 1);
    vector[used[1]] below = eta[3, 1] - place;
    vector[used[1]] above = place - eta[4, 1];
    if (kind == at_lower()) return weighted_sum(weight, log_inverse_link(below, 3));
    if (kind == at_upper()) return weighted_sum(weight, log_inverse_link(above, 3));
    vector[used[2]] phi = natural(eta, used, link, 2);
    // The difference of two logistic CDFs, as a product that cannot cancel.
    vector[used[1]] log_inside = log1m_exp(eta[3, 1] - eta[4, 1])
                                 - (log1p_exp(below) + log1p_exp(above));
    if (kind == exact()) {
      return weighted_sum(weight, log_inside) + beta_total(kind, y, weight, place, link[1], phi);
    }
    vector[rows(y)] inside = broadcast(log_inside, rows(y))
                             + beta_rows(kind, y, place, link[1], phi);
    return intervals_with_masses(y, weight, inside, log_inverse_link(below, 3),
                                 log_inverse_link(above, 3));
  }
}
#include "include/regression.stan"
