// From the sampler's z, as `given`, to `coef` and the log prior with all Jacobians. `coef` begins
// with the values: coefficients, log sds, partial correlations, group effects, and then each group
// term's covariance factor.
vector[n_values + n_lifted + n_gathered] coef;
real log_prior = 0;
if (likelihood_only) {
  vector[n_values] value = rep_vector(0, n_values);
  value[1:n_coordinates] = given;
  coef = with_lifted(value, lift, gathered);
} else {
  vector[n_coordinates] u = whiten(given, shift, basis);
  if (n_bent > 0) (u, log_prior) = straighten(u, bent_coordinate, bent_level, bent_share, bent_rate);
  vector[n_variances] variances = noise_variances(u, variance_coordinate, variance_power);
  tuple(vector[n_globals], real) globals
    = global_values(u, variances, stretch, drift, bounded, bounds);
  globals.1 = with_marginal_dispersion(globals.1, ar_coordinate, innovation_coordinate,
                                       innovation_slope, innovation_rest);
  tuple(vector[n_levels], real) motion = frame_motion(globals.1, frame_follows, frame_coordinate,
                                                      node, node_share, log_limit, frame_rest);
  tuple(vector[n_globals], real) framed = move_frame(globals.1, motion.1, motion.2, frame);
  tuple(vector[n_values], real) grouped
    = place_groups(framed.1, u, variances, motion.1, motion.2, n_values - n_coordinates, term,
                   information, group_score, coupling, coupling_column, coupling_row, sharpness);
  vector[n_values] value = grouped.1;
  coef = with_lifted(value, lift, gathered);
  if (n_sites > 0) {
    tuple(vector[size(coef)], real) straight
      = straighten_sites(coef, n_rows, site_ends, site_log_y, site_width, site_place, site_rest, X,
                         span, slot_coef, slot_column, link[THRESHOLD()] == LINK_LOGIT());
    value = head(straight.1, n_values);
    coef = with_lifted(value, lift, gathered);
    grouped.2 += straight.2;
  }
  real log_factor = log_prior_factor(value, factor_follows, factor_coordinate, factor, log_limit);
  log_prior += globals.2 + grouped.2 + framed.2
               + student_priors(value, student_combination, student_centre, student_df,
                                student_widened, log_factor)
               + other_priors(value, other_combination, other, other_arg, log_factor)
               + autoregression_priors(value, ar_coordinate, ar_prior, ar_arg);
}
