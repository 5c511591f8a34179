/**
 * A quartic in z: a quadratic form in 1, z and the products of pairs.
 * Near the mode of a large table it stands in for the log density, whatever the number of rows.
 */
real quartic(vector z, data matrix form) {
  vector[rows(form)] terms;
  terms[1] = 1;
  int next = size(z) + 2;
  for (i in 1:size(z)) {
    terms[i + 1] = z[i];
    for (j in i:size(z)) {
      terms[next] = z[i] * z[j];
      next += 1;
    }
  }
  vector[rows(form)] mixed = form * terms;
  return dot_product(terms, mixed);
}
