/**
 * Shifts that straighten the posterior of LN3 with pooled thresholds, and their log density.
 *
 * Each site's effect on mu is lowered so that its threshold stays under its least y: the distance
 * d = log(least y / threshold) becomes width * log(1 + exp(d / width)). Above a floor, the log
 * median exceeds mu by log(1 + exp(eta)). The effects and sigma are placed by its tangent at `rest`,
 * and are shifted here by the remainder.
 *
 * @param first the row of X that stands for the first site
 * @param place the coordinates of the first site's effect, of their log sd, and of log(sigma) or 0
 */
tuple(vector, real) straighten_sites(vector coef, int first, array[] int place, data matrix site,
                                     data real rest, data matrix X, array[,] int span,
                                     array[,] int slot_coef, array[] int slot_column, int link) {
  int n = rows(site), last = first + n - 1;
  vector[n] mu = predictor(coef, first, last, span[MU()], X, slot_coef, slot_column);
  vector[n] eta = predictor(coef, first, last, span[THRESHOLD()], X, slot_coef, slot_column);
  vector[size(coef)] moved = coef;
  real log_jacobian = 0, squares = 0;
  for (j in 1:n) {
    real shift = 0, log_multiple = eta[j];
    if (link == LINK_LOGIT()) {
      shift = log1p_exp(rest) + inv_logit(rest) * (eta[j] - rest) - log1p_exp(eta[j]);
      if (place[SITES_SIGMA()] > 0) moved[place[SITES_SIGMA()]] -= shift / n;
    } else if (eta[j] > 0) {
      log_multiple += log1m_exp(-eta[j]);
    }
    if ((link == LINK_LOGIT() || eta[j] > 0) && !is_inf(site[j, SITE_LOG_LEAST()])) {
      real over = log1p_exp((mu[j] + shift + log_multiple - site[j, SITE_LOG_LEAST()])
                            / site[j, SITE_WIDTH()]);
      shift -= site[j, SITE_WIDTH()] * over;
      log_jacobian -= over;
    }
    int own = place[SITES_FIRST_EFFECT()] + j - 1;
    moved[own] += shift;
    squares += shift * (coef[own] + moved[own]);
  }
  return (moved, log_jacobian - 0.5 * squares * exp(-2 * coef[place[SITES_SD()]]));
}
