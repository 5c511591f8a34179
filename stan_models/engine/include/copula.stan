// What ar() adds to the log-likelihood.
real log_copula = 0;
if (n_pieces > 0) {
  vector[n_lags] free = value[ar_coordinate];
  vector[n_latent] latent = tail(z, n_latent);
  log_copula = reduce_sum_static(shards_log_copula, piece, 1, coef, free, latent, series,
                                 series_weight, cut, X, span, slot_coef, slot_column, link)
               - 0.5 * dot_self(latent);
}
