/** The log probabilities of intervals under a distribution with masses on its bounds. */
vector intervals_with_masses(data matrix y, vector log_inside, vector log_lower, vector log_upper) {
  vector[rows(y)] each = log_inside;
  for (i in 1:rows(y)) {
    if (y[i, Y_MASSES()] == 1 || y[i, Y_MASSES()] == 3) {
      each[i] = log_sum_exp(each[i], at(log_lower, i));
    }
    if (y[i, Y_MASSES()] >= 2) each[i] = log_sum_exp(each[i], at(log_upper, i));
  }
  return each;
}
