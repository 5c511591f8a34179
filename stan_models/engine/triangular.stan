// Triangular regression. Parameter: the mode's place in the range.
functions {
#include "include/core.stan"

  /** The mode's place, and one minus it. */
  tuple(vector, vector) modes(int n, array[] vector eta, array[] int used, array[] int link) {
    vector[used[MODE()]] place = representable(own(eta, used, MODE()), link[MODE()]);
    return (broadcast(inverse_link(place, link[MODE()]), n),
            broadcast(inverse_link_rest(place, link[MODE()]), n));
  }

  vector log_intervals(data matrix y, array[] vector eta, array[] int used, array[] int link) {
    int n = rows(y);
    vector[n] mode, rest, each;
    (mode, rest) = modes(n, eta, used, link);
    for (i in 1:n) {
      real low = y[i, Y_LOW()], high = y[i, Y_HIGH()], turn = fmin(fmax(mode[i], low), high);
      each[i] = (turn - low) * (turn + low) / mode[i] + (high - turn) * (2 - high - turn) / rest[i];
    }
    return log(each);
  }

  real log_likelihood(int kind, data matrix y, data vector weight, array[] vector eta,
                      array[] int used, array[] int link) {
    if (kind == KIND_INTERVAL()) return dot_product(weight, log_intervals(y, eta, used, link));
    int n = rows(y);
    vector[n] mode, rest, each;
    (mode, rest) = modes(n, eta, used, link);
    for (i in 1:n) {
      each[i] = y[i, Y_SHARE()] < mode[i] ? y[i, Y_SHARE()] / mode[i] : y[i, Y_REST()] / rest[i];
    }
    return dot_product(weight, log(each)) + dot_product(weight, log2() - y[:, Y_LOG_WIDTH()]);
  }
}
#include "include/regression.stan"
