/**
 * A mixture's log-likelihood from each row's log(weight * density) per component.
 * Where y has columns beyond its first three, they are the rows' memberships, and the result
 * is the expected complete-data log-likelihood that EM's M-step maximises.
 */
real mix(data matrix y, data vector weight, array[] vector joint) {
  if (cols(y) > 3) {
    real expected = 0;
    for (k in 1:size(joint)) expected += dot_product(weight .* y[:, 3 + k], joint[k]);
    return expected;
  }
  vector[rows(y)] each = joint[1];
  for (k in 2:size(joint)) each = log_sum_exp(each, joint[k]);
  return dot_product(weight, each);
}
