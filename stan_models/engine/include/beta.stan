// The beta distribution with mean mu and precision phi: shapes a = mu * phi and b = (1 - mu) * phi.
// The logit of an interval's end is infinite where that reaches the bound.
#include "include/incomplete_beta.stan"

tuple(vector, vector) beta_shapes(vector eta, int link, vector phi) {
  int n = max(size(eta), size(phi));
  vector[n] precision = broadcast(phi, n);
  if (link == LINK_LOGIT()) {
    vector[size(eta)] odds = exp(eta);
    vector[size(eta)] total = 1 + odds;
    vector[n] b = precision ./ broadcast(total, n);
    return (b .* broadcast(odds, n), b);
  }
  return (precision .* broadcast(inverse_link(eta, link), n),
          precision .* broadcast(inverse_link_rest(eta, link), n));
}

/** Above this precision the three log gammas cancel to noise, and the slower lbeta is needed. */
int sharp(vector phi) {
  return max(phi) > 1e7;
}

vector log_beta_function(vector a, vector b, vector phi) {
  if (sharp(phi)) return lbeta(a, b);
  vector[size(phi)] whole = lgamma(phi);
  return lgamma(a) + lgamma(b) - broadcast(whole, size(a));
}

/** log P(low < logit(Y) < high), for row i of y. */
real log_beta_interval(real a, real b, real log_beta, data matrix y, int i) {
  if (is_inf(y[i, Y_LOGIT_LOW()]) || is_inf(y[i, Y_LOGIT_HIGH()])
      || !narrow(a, b, y[i, Y_LOGIT_LOW()], y[i, Y_LOGIT_HIGH()])) {
    return log_beta_by_tails(a, b, log_beta, y[i, Y_LOGIT_LOW()], y[i, Y_LOGIT_HIGH()]);
  }
  return gauss_beta(a, b, y, i, (y[i, Y_LOGIT_LOW()] + y[i, Y_LOGIT_HIGH()]) / 2,
                    (y[i, Y_LOGIT_HIGH()] - y[i, Y_LOGIT_LOW()]) / 2) - log_beta;
}

/** On the logit scale the density is smooth, so a narrow interval needs just six Gauss nodes. */
int narrow(real a, real b, data real low, data real high) {
  real phi = a + b;
  real slope = a - phi * inv_logit((low + high) / 2);
  real bend = phi * fmin(0.25, exp(-(low > 0 ? low : high < 0 ? -high : 0)));
  return (high - low) * (abs(slope) + sqrt(bend) + 1) < 2.5;
}

real log_beta_by_tails(real a, real b, real log_beta, data real low, data real high) {
  // Each end's smaller tail, on whichever side of the switch point that end lies.
  real switch_at = log((a + 1) / (b + 1));
  array[2] real tail = rep_array(negative_infinity(), 2);
  if (!is_inf(low)) tail[1] = log_beta_tail(a, b, log_beta, low, low < switch_at);
  if (!is_inf(high)) tail[2] = log_beta_tail(a, b, log_beta, high, high < switch_at);
  if (high < switch_at) return is_inf(low) ? tail[2] : log_diff_exp(tail[2], tail[1]);
  if (low >= switch_at) return is_inf(high) ? tail[1] : log_diff_exp(tail[1], tail[2]);
  return log1m(exp(tail[1]) + exp(tail[2]));
}

real log_beta_tail(real a, real b, real log_beta, data real t, int below) {
  if (below) {
    return log_lower_tail(a, b, inv_logit(t), log_inv_logit(t), log1m_inv_logit(t), log_beta);
  }
  return log_lower_tail(b, a, inv_logit(-t), log1m_inv_logit(t), log_inv_logit(t), log_beta);
}

/** The log integral of share^a (1 - share)^b over logits, relative to the first node's term. */
real gauss_beta(real a, real b, data matrix y, int i, data real centre, data real half) {
  real phi = a + b;
  real total = gauss_weight(1);
  for (k in 2:6) {
    total += gauss_weight(k) * exp(phi * (y[i, Y_NODES() + k - 1] - y[i, Y_NODES()])
                                   - b * (half * (gauss_node(k) - gauss_node(1))));
  }
  return a * y[i, Y_NODES()] + b * (y[i, Y_NODES()] - centre - half * gauss_node(1))
         + log(half * total);
}

real gauss_node(int k) {
  if (k > 3) return -gauss_node(7 - k);
  return k == 1 ? -0.9324695142031521 : k == 2 ? -0.6612093864662645 : -0.2386191860831969;
}

real gauss_weight(int k) {
  if (k > 3) return gauss_weight(7 - k);
  return k == 1 ? 0.1713244923791704 : k == 2 ? 0.3607615730481386 : 0.4679139345726910;
}

/** Each row's log density in y's units, or its interval's log probability. */
vector beta_rows(int kind, data matrix y, vector eta, int link, vector phi) {
  int n = rows(y);
  int m = max(size(eta), size(phi));
  tuple(vector[m], vector[m]) shapes = beta_shapes(representable(eta, link), link, phi);
  vector[n] log_beta = broadcast(log_beta_function(shapes.1, shapes.2, phi), n);
  vector[n] a = broadcast(shapes.1, n);
  vector[n] b = broadcast(shapes.2, n);
  if (kind == KIND_EXACT()) {
    return a .* y[:, Y_LOG_SHARE()] + b .* y[:, Y_LOG_REST()] - log_beta
           - (y[:, Y_LOG_SHARE()] + y[:, Y_LOG_REST()] + y[:, Y_LOG_WIDTH()]);
  }
  vector[n] each;
  for (i in 1:n) each[i] = log_beta_interval(a[i], b[i], log_beta[i], y, i);
  return each;
}

/** The weighted sum of beta_rows, by dot products where it can be. */
real beta_total(int kind, data matrix y, data vector weight, vector eta, int link, vector phi) {
  if (kind != KIND_EXACT() || sharp(phi)) {
    return dot_product(weight, beta_rows(kind, y, eta, link, phi));
  }
  int m = max(size(eta), size(phi));
  tuple(vector[m], vector[m]) shapes = beta_shapes(eta, link, phi);
  vector[size(phi)] log_gamma_phi = lgamma(phi);
  vector[m] log_gamma_a = lgamma(shapes.1);
  vector[m] log_gamma_b = lgamma(shapes.2);
  return weighted_sum(weight .* y[:, Y_LOG_SHARE()], shapes.1)
         + weighted_sum(weight .* y[:, Y_LOG_REST()], shapes.2)
         + weighted_sum(weight, log_gamma_phi) - weighted_sum(weight, log_gamma_a)
         - weighted_sum(weight, log_gamma_b)
         - dot_product(weight, y[:, Y_LOG_SHARE()] + y[:, Y_LOG_REST()] + y[:, Y_LOG_WIDTH()]);
}
