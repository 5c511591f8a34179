// From the sampler's z to `value` (coefficients, log sds, partial correlations, group effects,
// then each group term's covariance factor), `coef`, and the log prior with all Jacobians.
vector[D] u = whiten(z, shift, basis);
vector[V] variances = noise_variances(u, variance_coordinate, variance_power);
tuple(vector[G], real) globals = global_values(u, variances, stretch, drift, bounded, bounds);
tuple(vector[Q], real) motion
  = frame_motion(globals.1, frame_kind, frame_coordinate, node, node_share, log_limit, frame_rest);
tuple(vector[G], real) framed = move_frame(globals.1, motion.1, motion.2, frame);
tuple(vector[D + F], real) grouped
  = place_groups(framed.1, u, variances, motion.1, motion.2, F, term, information, group_score,
                 coupling, coupling_column, coupling_row, sharpness);
vector[D + F] value = grouped.1;
vector[D + F + L] coef = with_lifted(value, lift);
real log_factor = log_prior_factor(value, factor_kind, factor_coordinate, factor_term, log_limit);
real log_prior = globals.2 + grouped.2 + framed.2
                 + student_priors(value, student_combination, student_centre, student_df,
                                  student_widened, log_factor)
                 + other_priors(value, prior_combination, prior, prior_arg, log_factor);
