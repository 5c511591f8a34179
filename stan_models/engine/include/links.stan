vector inverse_link(vector eta, int link) {
  if (link == LINK_IDENTITY()) return eta;
  if (link == LINK_LOG()) return exp(eta);
  if (link == LINK_LOGIT()) return inv_logit(eta);
  if (link == LINK_PROBIT()) return 0.5 * erfc(-sqrt(0.5) * eta);
  // Past 700 these are exactly 1 and 0, and exp() would overflow in their gradients.
  if (link == LINK_CLOGLOG()) return -expm1(-exp(max(eta) < 700 ? eta : fmin(eta, 700)));
  if (link == LINK_LOGLOG()) return exp(-exp(min(eta) > -700 ? -eta : fmin(-eta, 700)));
  if (link != LINK_CAUCHIT()) reject("Unknown link ", link);
  return atan2(1, -eta) / pi();
}

/**
 * A share's predictor, held where the share and 1 - share are both over 1e-287. A row with a far x
 * then keeps a finite gradient, and any probability that this changes is zero to a double.
 */
vector representable(vector eta, int link) {
  if (link == LINK_CAUCHIT()) return eta;
  real low = link == LINK_PROBIT() ? -36 : link == LINK_LOGLOG() ? -6.49 : -660;
  real high = link == LINK_PROBIT() ? 36 : link == LINK_CLOGLOG() ? 6.49 : 660;
  if (min(eta) > low && max(eta) < high) return eta;
  return fmin(fmax(eta, low), high);
}

/** The link whose inverse at -eta is one minus this link's inverse at eta. */
int mirror(int link) {
  return link == LINK_CLOGLOG() ? LINK_LOGLOG() : link == LINK_LOGLOG() ? LINK_CLOGLOG() : link;
}

/** 1 - inverse_link(eta), exact where the share is close to 1. */
vector inverse_link_rest(vector eta, int link) {
  if (link == LINK_IDENTITY()) return 1 - eta;
  if (link == LINK_LOG()) return -expm1(eta);
  vector[size(eta)] reflected = -eta;
  return inverse_link(reflected, mirror(link));
}

vector log_inverse_link(vector eta, int link) {
  if (link == LINK_LOG()) return eta;
  if (link == LINK_LOGIT()) return log_inv_logit(eta);
  if (link == LINK_LOGLOG()) return -exp(-eta);
  return log(inverse_link(eta, link));
}

vector log_inverse_link_rest(vector eta, int link) {
  if (link == LINK_LOGIT()) return log1m_inv_logit(eta);
  if (link == LINK_CLOGLOG()) return -exp(eta);
  return log(inverse_link_rest(eta, link));
}
