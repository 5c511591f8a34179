// Inverse links. Codes: 1 identity, 2 log, 3 logit, 4 probit, 5 cloglog, 6 loglog, 7 cauchit.

vector inverse_link(vector eta, int link) {
  if (link == 1) return eta;
  if (link == 2) return exp(eta);
  if (link == 3) return inv_logit(eta);
  if (link == 4) return 0.5 * erfc(-sqrt(0.5) * eta);
  // Past 700 these are exactly 1 and 0, and exp() would overflow in their gradients.
  if (link == 5) return -expm1(-exp(max(eta) < 700 ? eta : fmin(eta, 700)));
  if (link == 6) return exp(-exp(min(eta) > -700 ? -eta : fmin(-eta, 700)));
  if (link != 7) reject("Unknown link ", link);
  return atan2(1, -eta) / pi();
}

/**
 * A share's predictor, held where the share and 1 - share are both over 1e-287. A row with a far x
 * then keeps a finite gradient, and any probability that this changes is zero to a double.
 */
vector representable(vector eta, int link) {
  if (link == 7) return eta;
  real low = link == 4 ? -36 : link == 6 ? -6.49 : -660;
  real high = link == 4 ? 36 : link == 5 ? 6.49 : 660;
  if (min(eta) > low && max(eta) < high) return eta;
  return fmin(fmax(eta, low), high);
}

/** The link whose inverse at -eta is one minus this link's inverse at eta. */
int mirror(int link) {
  return link == 5 || link == 6 ? 11 - link : link;
}

/** 1 - inverse_link(eta), exact where the share is close to 1. */
vector inverse_link_rest(vector eta, int link) {
  if (link == 1) return 1 - eta;
  if (link == 2) return -expm1(eta);
  vector[size(eta)] reflected = -eta;
  return inverse_link(reflected, mirror(link));
}

vector log_inverse_link(vector eta, int link) {
  if (link == 2) return eta;
  if (link == 3) return log_inv_logit(eta);
  if (link == 6) return -exp(-eta);
  return log(inverse_link(eta, link));
}

vector log_inverse_link_rest(vector eta, int link) {
  if (link == 3) return log1m_inv_logit(eta);
  if (link == 5) return -exp(eta);
  return log(inverse_link_rest(eta, link));
}
