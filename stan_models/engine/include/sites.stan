/**
 * Shifts that straighten the posterior of LN3 with pooled thresholds, and their log density.
 *
 * Each site's effect on mu is lowered by w * log(1 + sum((threshold / y)^(1 / w))) over its least
 * values of y, so that the threshold stays under them. Above a floor, the log median exceeds mu by
 * log(1 + exp(eta)). The effects and sigma are placed by its tangent at `rest`, and are shifted here
 * by the remainder.
 *
 * @param before the rows of X that come before the sites'
 * @param ends how many of the sites' rows there are up to each site's last, after a 0
 * @param log_y infinite for a y that limits nothing
 * @param place the coordinates of the first site's effect, of their log sd, and of log(sigma) or 0
 */
tuple(vector, real) straighten_sites(vector coef, int before, array[] int ends, data vector log_y,
                                     data vector width, array[] int place, data real rest,
                                     data matrix X, array[,] int span, array[,] int slot_coef,
                                     array[] int slot_column, int floored) {
  int n = size(log_y);
  vector[n] mu = predictor(coef, before + 1, before + n, span[MU()], X, slot_coef, slot_column);
  vector[n] eta
    = predictor(coef, before + 1, before + n, span[THRESHOLD()], X, slot_coef, slot_column);
  vector[size(coef)] moved = coef;
  real log_jacobian = 0, squares = 0;
  for (j in 1:size(width)) {
    real shift = 0, over = 0;
    if (floored) {
      real own = eta[ends[j] + 1];
      shift = log1p_exp(rest) + inv_logit(rest) * (own - rest) - log1p_exp(own);
      if (place[SITES_SIGMA()] > 0) moved[place[SITES_SIGMA()]] -= shift / size(width);
    }
    for (i in (ends[j] + 1):ends[j + 1]) {
      if (is_inf(log_y[i]) || !(floored || eta[i] > 0)) continue;
      real log_threshold = mu[i] + shift + (floored ? eta[i] : eta[i] + log1m_exp(-eta[i]));
      over = log_sum_exp(over, (log_threshold - log_y[i]) / width[j]);
    }
    shift -= width[j] * over;
    log_jacobian -= over;
    int effect = place[SITES_FIRST_EFFECT()] + j - 1;
    moved[effect] += shift;
    squares += shift * (coef[effect] + moved[effect]);
  }
  return (moved, log_jacobian - 0.5 * squares * exp(-2 * coef[place[SITES_SD()]]));
}
