/** The log-likelihood of interval rows under a distribution with masses on its bounds. */
real intervals_with_masses(data matrix y, data vector weight, vector log_inside,
                           vector log_lower, vector log_upper) {
  vector[rows(y)] each = log_inside;
  for (i in 1:rows(y)) {
    if (y[i, Y_MASSES()] == 1 || y[i, Y_MASSES()] == 3) {
      each[i] = log_sum_exp(each[i], at(log_lower, i));
    }
    if (y[i, Y_MASSES()] >= 2) each[i] = log_sum_exp(each[i], at(log_upper, i));
  }
  return dot_product(weight, each);
}
