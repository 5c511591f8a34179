// A uniform with unknown ends. Parameters: each end's gap beyond the edge that the data set.
// y is measured from the lower edge.
functions {
#include "include/core.stan"

  real log_likelihood(int kind, data matrix y, data vector weight, array[] vector eta,
                      array[] int used, array[] int link) {
    real low = -exp(eta[LOWER(), 1]);
    real high = y[1, Y_WIDTH()] + exp(eta[UPPER(), 1]);
    real total = -sum(weight) * log(high - low);
    if (kind == KIND_INTERVAL()) {
      for (i in 1:rows(y)) {
        total += weight[i] * log(fmin(y[i, Y_HIGH()], high) - fmax(y[i, Y_LOW()], low));
      }
    }
    return total;
  }
}
#include "include/regression.stan"
