// A uniform with unknown ends. Parameters: each end's gap beyond the edge that the data set.
// y is measured from the lower edge.
functions {
#include "include/core.stan"

  vector log_intervals(data matrix y, array[] vector eta, array[] int used, array[] int link) {
    real low = -exp(eta[LOWER(), 1]);
    real high = y[1, Y_WIDTH()] + exp(eta[UPPER(), 1]);
    vector[rows(y)] each;
    for (i in 1:rows(y)) {
      real inside = fmin(y[i, Y_HIGH()], high) - fmax(y[i, Y_LOW()], low);
      each[i] = inside > 0 ? log(inside / (high - low)) : negative_infinity();
    }
    return each;
  }

  real log_likelihood(int kind, data matrix y, data vector weight, array[] vector eta,
                      array[] int used, array[] int link) {
    if (kind == KIND_INTERVAL()) return dot_product(weight, log_intervals(y, eta, used, link));
    return -sum(weight) * log(exp(eta[LOWER(), 1]) + y[1, Y_WIDTH()] + exp(eta[UPPER(), 1]));
  }
}
#include "include/regression.stan"
