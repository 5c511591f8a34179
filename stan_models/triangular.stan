// Triangular regression. Parameter: the mode's place in the range.
// y's columns: share, 1 - share and log(upper - lower), or an interval's ends as shares.
functions {
#include "include/core.stan"

  real log_likelihood(int kind, data matrix y, data vector weight, array[] vector eta,
                      array[] int used, array[] int link) {
    int n = rows(y);
    vector[used[1]] place = representable(own(eta, used, 1), link[1]);
    vector[n] mode = broadcast(inverse_link(place, link[1]), n);
    vector[n] rest = broadcast(inverse_link_rest(place, link[1]), n);
    vector[n] each;
    if (kind == exact()) {
      for (i in 1:n) each[i] = y[i, 1] < mode[i] ? y[i, 1] / mode[i] : y[i, 2] / rest[i];
      return dot_product(weight, log(each)) + dot_product(weight, log2() - y[:, 3]);
    }
    for (i in 1:n) {
      real turn = fmin(fmax(mode[i], y[i, 1]), y[i, 2]);
      each[i] = (turn - y[i, 1]) * (turn + y[i, 1]) / mode[i]
                + (y[i, 2] - turn) * (2 - y[i, 2] - turn) / rest[i];
    }
    return dot_product(weight, log(each));
  }
}
#include "include/regression.stan"
