/** The matrix from a function's values at the Chebyshev nodes to its series. */
matrix chebyshev_transform(int terms) {
  matrix[terms, terms] transform;
  for (k in 1:terms) {
    real x = cos(pi() * (k - 0.5) / terms);
    transform[1, k] = 1;
    transform[2, k] = x;
    for (j in 3:terms) transform[j, k] = 2 * x * transform[j - 1, k] - transform[j - 2, k];
    transform[1, k] = 0.5;
  }
  return 2 * transform / terms;
}

/** The weighted sum of a Chebyshev series over x in [-1, 1]. */
real chebyshev_sum(data vector weight, vector x, vector series) {
  vector[size(x)] twice = 2 * x;
  vector[size(x)] before = x;
  vector[size(x)] last = twice .* x - 1;
  real total = series[1] * sum(weight) + series[2] * dot_product(weight, before)
               + series[3] * dot_product(weight, last);
  for (j in 4:size(series)) {
    vector[size(x)] next = twice .* last - before;
    total += series[j] * dot_product(weight, next);
    before = last;
    last = next;
  }
  return total;
}
