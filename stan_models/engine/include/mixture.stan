/**
 * A mixture's log-likelihood from each row's log(weight * density) per component.
 * With memberships in y, it is the expected complete-data log-likelihood of EM's M-step.
 */
real mix(data matrix y, data vector weight, array[] vector joint) {
  if (cols(y) >= Y_MEMBERSHIPS()) {
    real expected = 0;
    for (k in 1:size(joint)) {
      expected += dot_product(weight .* y[:, Y_MEMBERSHIPS() + k - 1], joint[k]);
    }
    return expected;
  }
  return dot_product(weight, mixed(joint));
}

vector mixed(array[] vector joint) {
  vector[size(joint[1])] each = joint[1];
  for (k in 2:size(joint)) each = log_sum_exp(each, joint[k]);
  return each;
}
