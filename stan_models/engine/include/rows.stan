// A parameter that is the same in every row is kept as a vector of size 1, so that costly
// functions of it are taken once. These functions accept either size.

vector broadcast(vector x, int n) {
  if (size(x) == n) return x;
  return rep_vector(x[1], n);
}

real at(vector x, int row) {
  return x[size(x) == 1 ? 1 : row];
}

real weighted_sum(data vector weight, vector x) {
  if (size(x) == 1) return sum(weight) * x[1];
  return dot_product(weight, x);
}

/** The weighted sum of (residual / sigma)^2. */
real weighted_squares(data vector weight, vector residual, vector sigma) {
  if (size(sigma) > 1) return dot_product(weight, square(residual ./ sigma));
  if (min(weight) == max(weight)) return weight[1] * dot_self(residual) / square(sigma[1]);
  return dot_product(weight, square(residual)) / square(sigma[1]);
}

/** The part of parameter p's predictor that is set. */
vector own(array[] vector eta, array[] int used, int p) {
  return head(eta[p], used[p]);
}

/** Parameter p on its natural scale. */
vector natural(array[] vector eta, array[] int used, array[] int link, int p) {
  return inverse_link(own(eta, used, p), link[p]);
}
