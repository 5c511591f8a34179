// The log-likelihood of `coef`: by the surrogate where that holds, or else by the rows.
real log_lik = 0;
int by_rows = n_inputs == 0;
if (n_inputs > 0) {
  vector[n_inputs] x = coef[input] - input_centre;
  tuple(real, int) near = surrogate(x, warp_sign, events, rotation, form, rest_slope, scaling,
                                    curvature, reach, edge);
  by_rows = n_rows > 0 && !near.2;
  if (!by_rows) log_lik = surrogate_level + near.1;
}
if (by_rows && threaded) {
  // Static partitions keep the sum, and so the draws, the same on any number of cores.
  log_lik = reduce_sum_static(shards_log_likelihood, shard, 1, coef, y, weight, X, span, slot_coef,
                              slot_column, link, eta_range);
} else if (by_rows) {
  log_lik = shards_log_likelihood(shard, 1, n_shards, coef, y, weight, X, span, slot_coef,
                                  slot_column, link, eta_range);
}
if (by_rows && n_pieces > 0) {
  vector[n_lags] free = coef[ar_coordinate];
  vector[n_latent] latent = tail(z, n_latent);
  log_lik += reduce_sum_static(shards_log_copula, piece, 1, coef, free, latent, series,
                               series_weight, cut, X, span, slot_coef, slot_column, link)
             - 0.5 * dot_self(latent);
}
