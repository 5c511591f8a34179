/**
 * The log-likelihood of interval rows under a law with masses on its bounds.
 * y's third column is 1 where the interval holds the lower mass, 2 the upper, 3 both.
 */
real intervals_with_masses(data matrix y, data vector weight, vector log_inside,
                           vector log_lower, vector log_upper) {
  vector[rows(y)] each = log_inside;
  for (i in 1:rows(y)) {
    if (y[i, 3] == 1 || y[i, 3] == 3) each[i] = log_sum_exp(each[i], at(log_lower, i));
    if (y[i, 3] >= 2) each[i] = log_sum_exp(each[i], at(log_upper, i));
  }
  return dot_product(weight, each);
}
