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

// The six-point Gauss-Legendre rule on (0, 1): its first node, the later ones less that, and its
// weights. The columns from Y_NODES() on hold log(y) at the nodes in the same way.
real FIRST_NODE() { return 0.0337652428984240; }
real NODE_1() { return 0.1356300638684438; }
real NODE_2() { return 0.3469251640599776; }
real NODE_3() { return 0.5855443501431745; }
real NODE_4() { return 0.7968394503347083; }
real NODE_5() { return 0.9324695142031521; }
real OUTER_WEIGHT() { return 0.0856622461895852; }
real MIDDLE_WEIGHT() { return 0.1803807865240693; }
real INNER_WEIGHT() { return 0.2339569672863455; }

/**
 * log P(low < logit(Y) < high), for row i of y.
 *
 * On the logit scale the density is smooth, so a narrow interval needs just six Gauss-Legendre
 * nodes. g1 to g5 are its logs at the later ones, less that at the first.
 */
real log_beta_interval(real a, real b, real phi, real log_beta, data matrix y, int i,
                       data real low, data real high) {
  if (high - low < 2.3) {
    real g2 = fma(phi, y[i, Y_NODES() + 2], b * (NODE_2() * (low - high)));
    real g3 = fma(phi, y[i, Y_NODES() + 3], b * (NODE_3() * (low - high)));
    real g5 = fma(phi, y[i, Y_NODES() + 5], b * (NODE_5() * (low - high)));
    // Narrow beside the density's slope and its curvature.
    real room = (2.3 - (high - low)) - (g5 > 0 ? g5 : -g5);
    if (room > 0 && 5 * (g2 + g3 - g5) < square(room)) {
      real g1 = fma(phi, y[i, Y_NODES() + 1], b * (NODE_1() * (low - high)));
      real g4 = fma(phi, y[i, Y_NODES() + 4], b * (NODE_4() * (low - high)));
      real total = OUTER_WEIGHT() * (1 + exp(g5)) + MIDDLE_WEIGHT() * (exp(g1) + exp(g4))
                   + INNER_WEIGHT() * (exp(g2) + exp(g3));
      return fma(phi, y[i, Y_NODES()], log((high - low) * total)) - log_beta
             - b * (low + FIRST_NODE() * (high - low));
    }
  }
  return log_beta_by_tails(a, b, log_beta, low, high);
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
  for (i in 1:n) {
    each[i] = log_beta_interval(a[i], b[i], at(phi, i), log_beta[i], y, i, y[i, Y_LOGIT_LOW()],
                                y[i, Y_LOGIT_HIGH()]);
  }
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
