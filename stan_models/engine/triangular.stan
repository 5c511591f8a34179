// Triangular regression. Parameter: the mode's place in the range.
functions {
#include "include/core.stan"

  real log_likelihood(int kind, data matrix y, data vector weight, array[] vector eta,
                      array[] int used, array[] int link) {
    int n = rows(y);
    vector[used[MODE()]] place = representable(own(eta, used, MODE()), link[MODE()]);
    vector[n] mode = broadcast(inverse_link(place, link[MODE()]), n);
    vector[n] rest = broadcast(inverse_link_rest(place, link[MODE()]), n);
    vector[n] each;
    if (kind == KIND_EXACT()) {
      for (i in 1:n) {
        each[i] = y[i, Y_SHARE()] < mode[i] ? y[i, Y_SHARE()] / mode[i] : y[i, Y_REST()] / rest[i];
      }
      return dot_product(weight, log(each)) + dot_product(weight, log2() - y[:, Y_LOG_WIDTH()]);
    }
    for (i in 1:n) {
      real low = y[i, Y_LOW()], high = y[i, Y_HIGH()], turn = fmin(fmax(mode[i], low), high);
      each[i] = (turn - low) * (turn + low) / mode[i] + (high - turn) * (2 - high - turn) / rest[i];
    }
    return dot_product(weight, log(each));
  }
}
#include "include/regression.stan"
