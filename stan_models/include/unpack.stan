// From the sampler's z to `value` (coefficients, log sds, partial correlations, group effects,
// then each group term's covariance factor), `coef`, and the log prior with all Jacobians.
vector[D] u = whiten(z, shift, basis);
vector[V] variances = noise_variances(u, variance_coordinate, variance_power);
tuple(vector[G], real) globals = global_values(u, variances, stretch, bounded, bounds);
tuple(vector[D + F], real) grouped
  = place_groups(globals.1, u, variances, F, term, information, group_score, coupling,
                 coupling_column, coupling_row, sharpness);
tuple(vector[D + F], real) framed
  = move_frame(grouped.1, frame_kind, node, node_share, node_coordinate, frame_reference, frame, G);
vector[D + F] value = framed.1;
vector[D + F + L] coef = with_lifted(value, lift);
real log_factor = log_prior_factor(value, factor_kind, factor_coordinate, factor_term, log_limit);
real log_prior = globals.2 + grouped.2 + framed.2
                 + student_priors(value, student_combination, student_centre, student_df,
                                  student_widened, log_factor)
                 + other_priors(value, prior_combination, prior, prior_arg, log_factor);
