// From the sampler's z to `value` (coefficients, log sds, partial correlations, group effects,
// then each group term's covariance factor), `coef`, and the log prior with all Jacobians.
vector[D] u = whiten(z, shift, basis);
vector[V] variances = noise_variances(u, variance_coordinate, variance_power);
tuple(vector[G], real) globals = global_values(u, variances, stretch, bounded, bounds);
tuple(vector[D + F], real) grouped
  = place_groups(globals.1, u, variances, F, term, information, group_score, coupling,
                 coupling_column, coupling_row, sharpness);
tuple(vector[D + F], real) framed
  = move_frame(grouped.1, frame_kind, node, node_share, node_coordinate, frame_reference, frame,
               frame_stated);
vector[D + F] value = framed.1;
vector[D + F + L] coef = with_lifted(value, lift);
// Default priors hold inside the frame, and stated ones for the final values.
real log_prior = globals.2 + grouped.2 + framed.2
                 + normal_priors(globals.1, normal_coordinate, normal_mean, normal_sd)
                 + other_priors(globals.1, value, prior_default, prior_stated, prior, prior_arg);
