// A uniform law with unknown ends. Parameters: each end's gap beyond the edge that the data set.
// y's columns: the distance between the edges, then an interval's ends above the lower edge.
functions {
#include "include/core.stan"

  real log_likelihood(int kind, data matrix y, data vector weight, array[] vector eta,
                      array[] int used, array[] int link) {
    real low = -exp(eta[1, 1]);
    real high = y[1, 1] + exp(eta[2, 1]);
    real total = -sum(weight) * log(high - low);
    if (kind == interval()) {
      for (i in 1:rows(y)) total += weight[i] * log(fmin(y[i, 3], high) - fmax(y[i, 2], low));
    }
    return total;
  }
}
#include "include/regression.stan"
